"""What the generators share: the budget, the checkpoint, resuming and the model file."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np

from fourierswarm import _load, records, storage
from fourierswarm._files import PathLike, check_writable
from fourierswarm.core.arrays import Seed, check_count, check_positive, on_device
from fourierswarm.core.kernel import ParticleKernel
from fourierswarm.generators import checkpoint as checkpoints
from fourierswarm.generators.steps import in_float32
from fourierswarm.generators.training import Progress, Trainer, train
from fourierswarm.nn import parallel

TrainerT = TypeVar("TrainerT", bound=Trainer)


@records.record("training run")
class TrainingRun(NamedTuple):
    """What a model file holds beside the weights.

    The `description` is all that the generator knows of its training data, and the `digest` is
    the hash by which a resumed run knows that it has the same data.
    """

    recipe: Any
    description: Any
    progress: Progress
    seed: int
    random_state: int | None
    digest: str

    def to_saved(self, kind: str, weights: Mapping[str, np.ndarray]) -> storage.Saved:
        saved = records.to_saved(kind, self)
        return replace(saved, arrays={**saved.arrays, **weights})


class BaseGenerator(Generic[TrainerT]):
    """A subclass supplies the `Trainer`, and what a model file says of the training data."""

    _KIND: ClassVar[str]
    _RECIPE: ClassVar[type]
    _DATA: ClassVar[str]  # what the training data is called in messages

    def __init__(
        self, max_minutes: float | None, n_steps: int | None, device: str, random_state: int | None
    ) -> None:
        self.max_minutes, self.n_steps = max_minutes, n_steps
        self.device, self.random_state = device, random_state
        self._trainer: TrainerT | None = None

    @property
    def kernel_(self) -> ParticleKernel:
        """The learned kernel as it stands."""
        kernel = getattr(self._fitted().mmd2, "kernel", None)
        if not isinstance(kernel, ParticleKernel):
            raise AttributeError("only a generator with kernel='learned' has particles")
        return kernel

    def save(self, path: PathLike) -> None:
        """Write the model to a file that `fourierswarm.load` opens and `fit` can resume."""
        trainer = self._fitted()
        run = TrainingRun(
            trainer.recipe,
            self._describe(),
            self.progress_,
            self._seed,
            self.random_state,
            self._digest,
        )
        storage.write(path, run.to_saved(self._KIND, checkpoints.to_arrays(trainer)))

    def _describe(self) -> object:
        """A record of what `_builder` needs to know of the training data."""
        raise NotImplementedError

    def _builder(self, recipe: Any, description: Any) -> Callable[[], TrainerT]:
        """Take back what `_describe` gave, and say how to build the trainer."""
        raise NotImplementedError

    def _check_settings(self, checkpoint: PathLike | None, resume: bool) -> None:
        if self.max_minutes is not None:
            check_positive(self.max_minutes, "max_minutes")
        if self.n_steps is not None:
            check_count(self.n_steps, "n_steps")
        if self.random_state is not None:
            check_count(self.random_state, "random_state", minimum=0)
        on_device(np.empty(0), self.device)
        if checkpoint is not None:
            check_writable(checkpoint)
        elif resume:
            raise ValueError("resume=True needs the checkpoint to go on from")

    def _begin(self, digest: str, default: Progress) -> None:
        seed = int(np.random.default_rng(self.random_state).integers(2**62))
        self._digest, self._seed = digest, parallel.as_the_leader(seed)
        self.progress_ = self._with_budget(default)

    def _read_checkpoint(self, path: PathLike) -> tuple[TrainingRun, Mapping[str, np.ndarray]]:
        saved = _load.read(path := checkpoints.latest_path(path))
        if saved.kind != self._KIND:
            raise ValueError(f"cannot resume {path}: it holds a {saved.kind}")
        return records.from_saved(saved), saved.arrays

    def _resume(self, path: PathLike, digest: str) -> None:
        (run, weights), path = self._read_checkpoint(path), checkpoints.latest_path(path)
        if run.digest != digest:
            raise ValueError(f"cannot resume {path}: it was trained on other {self._DATA}")
        for name, value in self._settings().items():
            if value != (before := getattr(run.recipe, name)):
                raise ValueError(f"cannot resume {path} with {name}={value!r}: it has {before!r}")
        self._unpack(run, weights)
        self.progress_ = self._with_budget(self.progress_)
        if self.random_state is None:
            self.random_state = run.random_state

    def _train(
        self,
        data: object,
        checkpoint: PathLike | None,
        callback: Callable[[Self], None] | None,
    ) -> None:
        interim = checkpoint and checkpoints.latest_path(checkpoint)
        if checkpoint and Path(checkpoint).exists() and self.progress_.step == 0:
            interim = checkpoints.unfinished_path(checkpoint)

        def save() -> None:
            if checkpoint and self.progress_.fraction == 1:
                self.save(checkpoint)
                checkpoints.unfinished_path(checkpoint).unlink(missing_ok=True)
            elif interim:
                self.save(interim)

        try:
            train(
                partial(self._fitted().to(self.device).step, data),
                self.progress_,
                self._seed,
                save,
                report=lambda: None if callback is None else callback(self),
            )
        except FloatingPointError as error:
            self._trainer = None
            kept = "" if checkpoint is None else f", and {checkpoint} is left as it was last saved"
            raise FloatingPointError(
                f"{error}: training stopped{kept}. Try a lower learning rate"
            ) from error

    @classmethod
    def _restore(cls, saved: storage.Saved) -> Self:
        run = records.from_saved(saved)
        model = cls(
            run.progress.max_minutes,
            n_steps=run.progress.n_steps,
            random_state=run.random_state,
            **asdict(run.recipe),
        )
        model._unpack(run, saved.arrays)
        return model

    @in_float32()
    def _unpack(self, run: TrainingRun, weights: Mapping[str, np.ndarray]) -> None:
        self._digest, self._seed, self.progress_ = run.digest, run.seed, run.progress
        build = self._builder(run.recipe, run.description)
        checkpoints.check_fits(build, weights)
        trainer = build().to(self.device)
        checkpoints.from_arrays(trainer, weights)
        self._trainer = trainer

    def _settings(self) -> dict[str, Any]:
        settings = {field.name: getattr(self, field.name) for field in fields(self._RECIPE)}
        return {name: value for name, value in settings.items() if value is not None}

    def _with_budget(self, progress: Progress) -> Progress:
        if self.max_minutes is None and self.n_steps is None:
            return progress
        return replace(progress, max_minutes=self.max_minutes, n_steps=self.n_steps)

    def _rng(self, random_state: Seed) -> np.random.Generator:
        return np.random.default_rng(self.random_state if random_state is None else random_state)

    def _fitted(self) -> TrainerT:
        if self._trainer is None:
            raise ValueError("this generator is not trained yet: call fit first")
        return self._trainer
