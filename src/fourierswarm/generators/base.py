"""What the generators share: the budget, the checkpoint, resuming and the model file."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from fourierswarm import storage
from fourierswarm._files import PathLike, check_writable
from fourierswarm.core.arrays import Seed, check_count, check_positive, on_device
from fourierswarm.core.kernel import ParticleKernel
from fourierswarm.generators import checkpoint as checkpoints
from fourierswarm.generators.steps import in_float32
from fourierswarm.generators.training import Progress, Trainer, train
from fourierswarm.nn import parallel

TrainerT = TypeVar("TrainerT", bound=Trainer)


class Generator(Generic[TrainerT]):
    """A subclass supplies the `Trainer`, and what a model file says of the training data."""

    _KIND: ClassVar[str]
    _RECIPE: ClassVar[type]
    _DIGEST: ClassVar[str]  # the metadata key of the training data's hash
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
        metadata = {
            "recipe": asdict(trainer.recipe),
            "progress": asdict(self.progress_),
            "seed": self._seed,
            "random_state": self.random_state,
            self._DIGEST: self._digest,
        }
        arrays = checkpoints.to_arrays(trainer)
        storage.write(path, storage.Saved(self._KIND, arrays, metadata | self._metadata()))

    def _metadata(self) -> dict[str, object]:
        """What `_builder` needs to know of the training data, as JSON."""
        raise NotImplementedError

    def _builder(self, metadata: Mapping[str, Any]) -> Callable[[], TrainerT]:
        """Take back what `_metadata` gave, and say how to build the trainer."""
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

    def _resume(self, path: PathLike, digest: str) -> None:
        path = checkpoints.latest_path(path)
        saved = storage.read(path)
        if saved.kind != self._KIND:
            raise ValueError(f"cannot resume {path}: it holds a {saved.kind}")
        if saved.metadata[self._DIGEST] != digest:
            raise ValueError(f"cannot resume {path}: it was trained on other {self._DATA}")
        for name, value in self._settings().items():
            if value != (before := saved.metadata["recipe"].get(name)):
                raise ValueError(f"cannot resume {path} with {name}={value!r}: it has {before!r}")
        self._unpack(saved)
        self.progress_ = self._with_budget(self.progress_)
        if self.random_state is None:
            self.random_state = saved.metadata["random_state"]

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
        metadata, progress = saved.metadata, Progress(**saved.metadata["progress"])
        model = cls(
            progress.max_minutes,
            n_steps=progress.n_steps,
            random_state=metadata["random_state"],
            **metadata["recipe"],
        )
        model._unpack(saved)
        return model

    @in_float32()
    def _unpack(self, saved: storage.Saved) -> None:
        self._digest, self._seed = saved.metadata[self._DIGEST], saved.metadata["seed"]
        self.progress_ = Progress(**saved.metadata["progress"])
        build = self._builder(saved.metadata)
        checkpoints.check_fits(build, saved.arrays)
        trainer = build().to(self.device)
        checkpoints.from_arrays(trainer, saved.arrays)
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
