"""The generators of earlier formats, in the layout of format 3."""

from fourierswarm.storage import Saved


def migrate(saved: Saved) -> Saved:
    return saved
