"""How good generated pictures are, and whether they are copies."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.neighbors import NearestNeighbors

from fourierswarm._files import PathLike
from fourierswarm._limits import check_memory
from fourierswarm.core.arrays import Seed, check_count, chunk_slices
from fourierswarm.evaluation import encoders, scores
from fourierswarm.io.pictures.pixels import as_images, conform
from fourierswarm.render.json import plain
from fourierswarm.render.text import printable

_MIN_PICTURES = scores.NEIGHBOURS + 1
_SCORE_NAMES = {
    "frechet": "Fréchet distance (lower is better)",
    "kid": "KID (lower is better)",
    "precision": "precision",
    "recall": "recall",
    "nearest_distance": "distance to the nearest real picture",
    "copies": "share of copies",
}
_INCEPTION_SCORE_NAMES = {
    "fid": "FID (lower is better)",
    "fid_extrapolated": "FID, extrapolated to endless n",
    "inception_score": "Inception Score (higher is better)",
}


@dataclass(frozen=True)
class ImageScores:
    """One set of pictures against the real ones.

    Attributes
    ----------
    frechet, kid : float
        Distances in the encoder's features; lower is better.
    precision, recall : float
        The share of these pictures that look real, and of real ones that look like these.
    nearest_distance : float
        The median, over these pictures, of the root mean square difference in pixels (0 to 1)
        from the nearest real picture.
    copies : float
        The share that are three times as near to one real picture as to any other.
    fid, fid_extrapolated, inception_score : float or None
        Only when asked for. `fid` is at the `n` that was used, and so biased upwards;
        `fid_extrapolated` estimates its value at endless `n`.

    Examples
    --------
    >>> import numpy as np
    >>> import fourierswarm as fs
    >>> real = np.random.default_rng(0).random((40, 8, 8))
    >>> result = fs.evaluate_images(real, real, encoder=lambda batch: batch.mean(axis=1))
    >>> result.generated.copies, result.floor.copies
    (1.0, 0.0)
    """

    frechet: float
    kid: float
    precision: float
    recall: float
    nearest_distance: float
    copies: float
    fid: float | None
    inception_score: float | None
    fid_extrapolated: float | None = None


@dataclass(frozen=True)
class ImageEvaluation:
    """The result of `evaluate_images`.

    Attributes
    ----------
    encoder : str
    n : int
        The pictures in each set. Fréchet distances compare only at the same encoder and `n`.
    generated, floor : ImageScores
        The generated pictures' scores, and those that other real pictures get in their place.
    nearest, distances : arrays of shape (n,)
        For each of the first `n` generated pictures, the index of the nearest real one, and the
        distance to it.
    fid_weights : str or None
        The Inception weights that the FID and the Inception Score are in.

    Examples
    --------
    >>> import numpy as np
    >>> import fourierswarm as fs
    >>> real = np.random.default_rng(0).random((40, 8, 8))
    >>> result = fs.evaluate_images(real, real[10:], encoder=lambda batch: batch.mean(axis=1))
    >>> result.n, result.nearest[:3].tolist()
    (20, [10, 11, 12])
    """

    encoder: str
    n: int
    generated: ImageScores
    floor: ImageScores
    nearest: np.ndarray = field(repr=False)
    distances: np.ndarray = field(repr=False)
    fid_weights: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """The attributes as plain values, as ``--json`` prints them."""
        return plain(self)


def describe(result: ImageEvaluation) -> str:
    """The generated pictures' scores beside the floor."""

    def table(names: dict[str, str]) -> list[str]:
        rows = [f"{'':38}{'generated':>11}{'real (floor)':>14}"]
        for name, label in names.items():
            made, floor = getattr(result.generated, name), getattr(result.floor, name)
            rows.append(f"{label:38}{made:>11.4g}{floor:>14.4g}")
        return ["", *rows, ""]

    lines = [f"{result.n:,} pictures a set, in the features of {printable(result.encoder)}"]
    lines += table(_SCORE_NAMES)
    if result.fid_weights is None:
        lines.append(
            "This is not the FID: compare it only at the same encoder and number of pictures."
        )
    else:
        lines += [f"In {result.fid_weights}", *table(_INCEPTION_SCORE_NAMES)]
        lines.append(
            "Compare FIDs only in the same weights. Training on an ImageNet network's features, "
            "as fourierswarm does for photographs, flatters both scores."
        )
    return "\n".join(lines)


def number_to_score(n: int | None, fid: bool) -> int:
    """`n`, or its default."""
    default_n = 1000
    default_n_for_fid = 2000  # with fewer, the FID's bias is not yet linear in 1/n
    if n is None:
        return default_n_for_fid if fid else default_n
    check_count(n, "n", minimum=_MIN_PICTURES)
    return n


def evaluate_images(
    real: ArrayLike,
    generated: ArrayLike,
    *,
    n: int | None = None,
    fid: bool = False,
    size: int | None = None,
    encoder: str | Callable[[np.ndarray], np.ndarray] = encoders.DEFAULT_ENCODER,
    inception_weights: PathLike | None = None,
    device: str = "cpu",
    callback: Callable[[int, int], None] | None = None,
    random_state: Seed = None,
) -> ImageEvaluation:
    """Score generated pictures against the real ones that they were trained on.

    Parameters
    ----------
    real, generated : arrays of pictures
    n : int, optional
        The most pictures to score: the first `n` generated ones, against `n` real ones, with `n`
        other real ones for the floor. Nearest pictures are sought among all the real ones.
        By default 1,000, and with `fid` 2,000.
    fid : bool
        Also give the FID and the Inception Score, in torchvision's Inception-v3. Its 96 MB of
        weights are downloaded once. Published figures are in the 2015 weights, which differ.
    size : int, optional
        The longer side at which pictures are scored; by default their own, up to 64.
    encoder : str or callable
        A vision model on the Hugging Face hub, or its folder; or a function from uint8 pictures
        to an array of features. Never score with the encoder that the generator trained in.
    inception_weights : path, optional
        ``torch-fidelity``'s 2015 weights. They replace `encoder`, and the FID is then in them.
    device : str
    callback : callable, optional
        Called with the number of pictures encoded so far, and the total.
    random_state : int or Generator, optional

    Examples
    --------
    A function as the encoder needs no download.

    >>> import numpy as np
    >>> import fourierswarm as fs
    >>> real = np.random.default_rng(0).random((100, 8, 8))
    >>> darker = real / 2
    >>> result = fs.evaluate_images(real, darker, encoder=lambda batch: batch.mean(axis=1))
    >>> result.generated.frechet > 10 * result.floor.frechet
    True
    """
    n = number_to_score(n, fid)
    real = as_images(real, size)
    generated = conform(as_images(generated, size), real)
    n = min(n, len(generated), len(real) // 2)
    if n < _MIN_PICTURES:
        raise ValueError(
            f"scoring needs at least {2 * _MIN_PICTURES} real and {_MIN_PICTURES} generated "
            f"pictures, and there are {len(real)} and {len(generated)}"
        )
    networks = _load_encoders(encoder, fid, inception_weights, device)
    chosen, others = np.random.default_rng(random_state).choice(len(real), (2, n), replace=False)
    encoded = _encode_in_batches(
        networks, np.concatenate([real[chosen], generated[:n], real[others]]), callback
    )
    (features, _), (inception_features, logits) = encoded[0], encoded[-1]
    index = _PixelIndex(real)
    nearest, distances = index.nearest(generated[:n], 2)

    def score(rows: slice, distances: np.ndarray) -> ImageScores:
        these, reference = features[rows], features[:n]
        at_n = extrapolated = inception_score = None
        if logits is not None:
            sides = inception_features[rows], inception_features[:n]
            at_n = scores.frechet(*sides)
            extrapolated = scores.extrapolated_frechet(*sides, at_n)
            inception_score = scores.inception_score(logits[rows])
        copy_ratio = 1 / 3  # a copy's distance to the nearest real picture, over that to the next
        return ImageScores(
            frechet=scores.frechet(these, reference),
            kid=scores.kid(these, reference),
            precision=scores.coverage(these, by=reference),
            recall=scores.coverage(reference, by=these),
            nearest_distance=float(np.median(distances[:, 0])),
            copies=float(np.mean(distances[:, 0] <= copy_ratio * distances[:, 1])),
            fid=at_n,
            fid_extrapolated=extrapolated,
            inception_score=inception_score,
        )

    from_others = index.nearest(real[others], 3)[1][:, 1:]  # a real picture's nearest is itself
    made, floor = score(slice(n, 2 * n), distances), score(slice(2 * n, None), from_others)
    fid_weights = None if logits is None else networks[-1].name
    return ImageEvaluation(
        networks[0].name, n, made, floor, nearest[:, 0], distances[:, 0], fid_weights
    )


def _load_encoders(
    encoder: str | Callable[[np.ndarray], np.ndarray],
    fid: bool,
    inception_weights: PathLike | None,
    device: str,
) -> list[encoders.PictureEncoder]:
    """The first gives the features; the last is Inception, if the FID is wanted."""
    if inception_weights is not None:
        return [encoders.inception_2015_encoder(inception_weights, device)]
    if callable(encoder):
        name = getattr(encoder, "__name__", type(encoder).__name__)
        first = encoders.PictureEncoder(
            name, lambda images: (np.asarray(encoder(images), float), None)
        )
    else:
        first = encoders.hub_encoder(str(encoder), device)
    return [first, encoders.inception_encoder(device)] if fid else [first]


def _encode_in_batches(
    networks: list[encoders.PictureEncoder],
    images: np.ndarray,
    callback: Callable[[int, int], None] | None,
) -> list[encoders.PictureFeatures]:
    """Each network's features, and its logits if it has any."""
    batches = []
    batch = 50  # pictures encoded at once, which bounds the memory
    for rows in chunk_slices(len(images), batch):
        batches.append([network.encode(images[rows]) for network in networks])
        if callback is not None:
            callback(min(rows.stop, len(images)), len(images))
    return [encoders.joined(own) for own in zip(*batches, strict=True)]


class _PixelIndex:
    """Finds the nearest of the distinct real pictures; a repeated one would hide its copies."""

    def __init__(self, real: np.ndarray) -> None:
        check_memory(5 * real.size, "the search for copies", "score at a smaller size, or fewer")
        self.kept = np.array(sorted({row.tobytes(): i for i, row in enumerate(real)}.values()))
        if len(self.kept) < 3:
            raise ValueError("scoring needs at least 3 different real pictures")
        self.search = NearestNeighbors(algorithm="brute").fit(self._flat(real[self.kept]))

    def nearest(self, images: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        distances, found = self.search.kneighbors(self._flat(images), count)
        return self.kept[found], distances / (255 * np.sqrt(images[0].size))

    @staticmethod
    def _flat(images: np.ndarray) -> np.ndarray:
        return images.reshape(len(images), -1).astype(np.float32)
