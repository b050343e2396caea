"""The generators of earlier formats, in the layout of format 3."""

from fourierswarm.generators.base import TrainingRun
from fourierswarm.generators.training import Progress
from fourierswarm.legacy.generators import images, tables
from fourierswarm.storage import Saved


def migrate(saved: Saved) -> Saved:
    old = saved.metadata
    is_table = saved.kind == "TableGenerator"
    recipe, description, arrays = (tables if is_table else images).migrated(saved)
    digest = old["table_sha256" if is_table else "images_sha256"]
    progress = Progress(**old["progress"])
    run = TrainingRun(recipe, description, progress, old["seed"], old["random_state"], digest)
    return run.to_saved(saved.kind, arrays)
