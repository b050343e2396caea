"""The MMD between pictures, under kernels that keep learning in a pretrained network's features."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from fourierswarm._downloads import checksum
from fourierswarm._files import PathLike
from fourierswarm.core.arrays import check_choice, check_positive
from fourierswarm.core.bases import sample_rows
from fourierswarm.nn import parallel, resnet
from fourierswarm.nn.exact import KERNELS
from fourierswarm.nn.image_features import (
    GLOBAL_WIDTHS,
    LOCAL_WIDTHS,
    FeatureMemory,
    as_rgb,
    network_input,
    picture_features,
)
from fourierswarm.nn.whitened import WhitenedMMD


class _Term(NamedTuple):
    """The MMD in one kind of feature."""

    width: int
    weight: float
    is_local: bool

    @property
    def n_real(self) -> int:
        """Remembered pictures in each estimate. A global feature has only one row a picture."""
        return 32 if self.is_local else 128


_LOCAL_WEIGHTS = (0.5, 0.5, 1.5, 1.5, 1.0)  # the middle stages see the parts of objects
_TERMS = (
    *(_Term(*pair, is_local=True) for pair in zip(LOCAL_WIDTHS, _LOCAL_WEIGHTS, strict=True)),
    *(_Term(width, 0.4, is_local=False) for width in GLOBAL_WIDTHS),
)
_GENERATED_POSITIONS = 64  # of each map
MEMORY_SIZE = 4096  # pictures: 130 MB
WHITENING_SIZE = 1024  # pictures; the last stage then has eight rows for each channel


class PictureFeatures(NamedTuple):
    """Pictures as the loss sees them."""

    features: list[Tensor]
    maps: list[Tensor]  # the network's, after a random shift and flip
    flipped: np.ndarray


class ImageMMDLoss(nn.Module):
    """The loss that `ImageGenerator` trains photographs with, for any generator of pictures.

    It is a mean of squared MMDs, each under a learned kernel: between patches of pixels, between
    the local features of a frozen ResNet-18's four stages, and between whole pictures, by their
    pooled features and by their thumbnails. In training mode each call moves the particles.

    Each term's gradient is rescaled to a fixed length, so it does not fade as the loss falls.
    In training mode, the features of the last 4,096 real pictures are remembered, and stand in for
    the real batch. That batch can therefore be smaller than the generated one, which saves time.

    Parameters
    ----------
    n_particles : int
        In each of the seven kernels.
    kernel : {"learned", "gaussian", "mixture"}
        The last two are exact, fixed baselines: one Gaussian, and five that halve in width.
    bandwidth : float, optional
        The widest Gaussian, in units of a feature vector's typical length.
    encoder_weights : path, optional
        A folder with the ``model.safetensors`` of ``timm/resnet18.a1_in1k``. By default that
        file is downloaded once, at the first call.
    distributed : bool
        Take the batches of all the `torch.distributed` ranks as one, as in `MMDLoss`. Without
        it, each rank has a loss of its own, which also works under DDP.
    random_state : int, optional
        By default it is drawn from torch's generator, so ``torch.manual_seed`` governs it.

    Notes
    -----
    ``state_dict`` holds the kernels, and neither the network's weights nor the real pictures'
    features. The network runs under the caller's autocast; the kernels always use float32.

    Examples
    --------
    >>> import torch
    >>> from fourierswarm.nn import ImageMMDLoss
    >>> loss = ImageMMDLoss()
    >>> generated = torch.zeros(8, 3, 32, 32, requires_grad=True)
    >>> loss(generated, 2 * torch.rand(8, 3, 32, 32) - 1).backward()  # doctest: +SKIP
    """

    spreads: Tensor  # of the network's activations, which set its surrogate gradient
    weights_checksum: Tensor  # of the network whose features the kernels fit; zeros at first
    n_whitened: Tensor  # the pictures that the whitenings were fitted to
    clock: Tensor  # the seed, and the number of calls in training mode

    def __init__(
        self,
        n_particles: int = 256,
        *,
        kernel: str = "learned",
        bandwidth: float | None = None,
        encoder_weights: PathLike | None = None,
        distributed: bool = False,
        random_state: int | None = None,
    ) -> None:
        super().__init__()
        check_choice(kernel, "kernel", KERNELS)
        if bandwidth is not None:
            check_positive(bandwidth, "bandwidth")
        seed = int(torch.randint(2**62, ())) if random_state is None else random_state

        self.terms: Sequence[WhitenedMMD] = nn.ModuleList(  # type: ignore[assignment]
            WhitenedMMD(
                term.width,
                term.is_local,
                kernel,
                n_particles,
                bandwidth,
                distributed,
                seed + number,
            )
            for number, term in enumerate(_TERMS)
        )
        self.encoder_weights, self.distributed = encoder_weights, distributed
        self._memory = FeatureMemory(MEMORY_SIZE)
        self.register_buffer("spreads", torch.zeros(sum(resnet.RELU_CHANNELS)))
        self.register_buffer("weights_checksum", torch.zeros(32, dtype=torch.uint8))
        self.register_buffer("n_whitened", torch.tensor(0))
        self.register_buffer("clock", torch.tensor([seed, 0]))

    def forward(self, generated: Tensor, real: Tensor) -> Tensor:
        """The loss, for pictures of shape (n, channels, height, width) in [−1, 1]."""
        _check_pictures(generated, real)
        rng = np.random.default_rng(self.clock.tolist())
        self.clock[1] += int(self.training)
        memory = self._memory if self.training else FeatureMemory(len(real))
        self._remember(real, rng, memory)
        return self._compare(self._encode(generated, rng), rng, memory)

    @cached_property
    @torch.inference_mode(False)
    def _loaded(self) -> tuple[resnet.ResNet18, bytes]:
        """Kept out of the module's children, so that DDP does not send it at every step."""
        path = resnet.weights_file(self.encoder_weights)
        return resnet.load_network(path), bytes.fromhex(checksum(path))

    def _network(self) -> resnet.ResNet18:
        network, digest = self._loaded
        if not self.weights_checksum.any():
            self.weights_checksum.copy_(torch.tensor(list(digest)))
        elif bytes(self.weights_checksum.tolist()) != digest:
            raise ValueError(
                "the kernels were learned with other weights of the pretrained network: "
                "give the same encoder weights as before, or start a new run"
            )
        with torch.inference_mode(False):
            return network.to(self.spreads.device)

    @torch.no_grad()
    def _remember(self, real: Tensor, rng: np.random.Generator, memory: FeatureMemory) -> None:
        if not self.spreads.any():
            self.spreads.copy_(self._network().spreads(network_input(as_rgb(real.float(), rng))))
            parallel.follow_the_leader([self.spreads] if self.distributed else [])
        real_positions = 32  # more pictures steady the real side better than more positions do
        memory.add(self._encode(real, rng, real_positions).features)

    def _encode(
        self, pixels: Tensor, rng: np.random.Generator, n_positions: int = _GENERATED_POSITIONS
    ) -> PictureFeatures:
        rgb, flipped = as_rgb(pixels.float(), rng), rng.random(len(pixels)) < 0.5
        inputs = network_input(rgb, flipped, rng)
        relu = resnet.surrogate_relu(self.spreads) if inputs.requires_grad else torch.relu_
        maps = self._network()(inputs, relu)
        return PictureFeatures(picture_features(rgb, maps, n_positions, rng), maps, flipped)

    def _compare(
        self, generated: PictureFeatures, rng: np.random.Generator, memory: FeatureMemory
    ) -> Tensor:
        """The loss against the remembered pictures."""
        if len(memory) < 2:
            raise ValueError("the loss needs at least 2 real pictures, and has had 1")
        total = []
        with torch.autocast(self.spreads.device.type, enabled=False):
            self._whiten_if_due(memory)
            for kind, (term, mmd2) in enumerate(zip(_TERMS, self.terms, strict=True)):
                ages = sample_rows(len(memory), term.n_real, rng)
                real = memory.recall(kind, parallel.shard(ages) if self.distributed else ages)
                total.append(term.weight * mmd2(generated.features[kind], real))
        return torch.stack(total).sum() / sum(term.weight for term in _TERMS)

    def _whiten_if_due(self, memory: FeatureMemory) -> None:
        """Fit the whitenings again whenever the memory has doubled, until they have enough."""
        size, fitted = min(len(memory), WHITENING_SIZE), int(self.n_whitened)
        if size > fitted and size >= min(2 * fitted, WHITENING_SIZE):
            for kind, mmd2 in enumerate(self.terms):
                mmd2.fit(memory.recall(kind, np.arange(size)))
            self.n_whitened.fill_(size)


def _check_pictures(generated: Tensor, real: Tensor) -> None:
    for name, side in (("generated", generated), ("real", real)):
        if side.ndim != 4 or side.shape[1] not in (1, 3, 4) or len(side) == 0:
            raise ValueError(
                f"{name} must be pictures of shape (n, channels, height, width), with 1, 3 or 4 "
                f"channels, not {tuple(side.shape)}"
            )
    if generated.shape[1:] != real.shape[1:]:
        raise ValueError(
            f"the generated pictures have shape {tuple(generated.shape[1:])}, "
            f"and the real ones {tuple(real.shape[1:])}: they must match"
        )
    pixel_limit = 2.0  # real pixels may overshoot [−1, 1]; beyond this they have another scale
    if not (real.is_floating_point() and real.abs().max() <= pixel_limit):
        raise ValueError(
            f"real pixels must be floats in [-1, 1], and these are {real.dtype} from "
            f"{real.min().item():g} to {real.max().item():g}"
        )
