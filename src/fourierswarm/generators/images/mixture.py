"""A Gaussian mixture over the pictures' codes, with modes of its own for each class."""

import numpy as np
import torch
from sklearn.metrics import pairwise_distances_argmin
from torch import Tensor, nn

from fourierswarm.data.privacy import FEWEST_PEOPLE


class GaussianMixture(nn.Module):
    """Maps standard normal noise to codes of `size` numbers.

    With a `rank`, each mode varies only along that many of its principal axes. In a cluster of
    similar photographs those are coherent changes, such as of colour or background. The other
    axes add Gaussian clutter, which hides the object that the cluster's mean shows.
    """

    bounds: Tensor  # where each mode's share of [0, 1] ends; the modes are in order of class
    class_bounds: Tensor  # 0, and then where each class's share ends
    means: Tensor
    roots: Tensor  # of the covariances

    def __init__(self, size: int, n_modes: int, n_classes: int, rank: int | None = None) -> None:
        super().__init__()
        n_modes += n_classes - 1  # room to round each class's share of the modes up
        self.rank, self.noise_size = rank, (rank or size) + 1
        self.register_buffer("bounds", torch.ones(n_modes))
        self.register_buffer("means", torch.zeros(n_modes, size))
        self.register_buffer("roots", torch.eye(size, rank or size).repeat(n_modes, 1, 1))
        class_bounds = torch.linspace(0, 1, n_classes + 1)
        self.register_buffer("class_bounds", class_bounds, persistent=n_classes > 1)

    def fit(
        self,
        codes: np.ndarray,
        classes: np.ndarray,
        codes_per_mode: int,
        rng: np.random.Generator,
        weights: np.ndarray | float = 1.0,
    ) -> None:
        """Give a Gaussian to each k-means cluster of ``codes * weights`` within each class.

        Clusters hold `codes_per_mode` codes on average, or more: smaller ones would copy.
        """
        counts = np.bincount(classes)
        allowed = len(self.means) - len(counts) + 1
        clusters = []
        for number, count in enumerate(counts):
            own = codes[classes == number]
            n_modes = max(min(allowed * count // len(codes), count // codes_per_mode), 1)
            modes = balanced_k_means(own * weights, n_modes, rng)
            clusters += [own[modes == mode].astype(np.float64) for mode in np.unique(modes)]
        sizes = np.array([len(cluster) for cluster in clusters])
        self.bounds[: len(clusters) - 1] = torch.tensor(sizes.cumsum()[:-1] / len(codes))
        self.class_bounds[1:] = torch.tensor(counts.cumsum() / len(codes))

        means = np.array([cluster.mean(axis=0) for cluster in clusters])
        deviations = [cluster - mean for cluster, mean in zip(clusters, means, strict=True)]
        if self.rank is None:
            roots = _cholesky_roots(deviations)
        else:
            roots = [_principal_factors(each, weights, self.rank) for each in deviations]
        self.means[: len(clusters)] = torch.tensor(means)
        self.roots[: len(clusters)] = torch.tensor(np.array(roots))

    def modes(self, noise: Tensor, of_class: int | None = None) -> Tensor:
        """The mode that the last column of `noise` picks."""
        uniform = torch.special.ndtr(noise[:, -1].cpu()).to(noise.device)  # MPS has no ndtr
        if of_class is not None:
            low, high = self.class_bounds[of_class : of_class + 2]
            uniform = torch.lerp(low, high, uniform).clamp(torch.nextafter(low, high), high)
        return torch.searchsorted(self.bounds, uniform)

    def forward(self, noise: Tensor, of_class: int | None = None) -> Tensor:
        """Codes, from `noise` of shape (n, `noise_size`)."""
        mode = self.modes(noise, of_class)
        return self.means[mode] + (noise[:, None, :-1] @ self.roots[mode].mT)[:, 0]


def balanced_k_means(rows: np.ndarray, n_clusters: int, rng: np.random.Generator) -> np.ndarray:
    """Each row's cluster, by k-means in which no cluster is far smaller than the mean one.

    Plain k-means gives an unusual picture a cluster of its own. Here the centre of a small cluster
    moves to split a large one, and in the last rounds it is dropped.
    """
    smallest_share = 0.4  # of the mean cluster's size; a smaller cluster would come near to copying
    smallest = max(smallest_share * len(rows) / n_clusters, min(FEWEST_PEOPLE, len(rows)))
    n_clusters = min(n_clusters, int(len(rows) / smallest))
    centres = rows[rng.choice(len(rows), n_clusters, replace=False)]
    n_rounds = 0
    splitting_rounds = 12  # of k-means; it then goes on until no cluster is too small
    split_gap = 0.02  # in standard deviations, between the two halves of a centre that is split
    while True:
        clusters = pairwise_distances_argmin(rows, centres)
        counts = np.bincount(clusters, minlength=len(centres))
        small = np.flatnonzero(counts < smallest)
        n_rounds += 1
        if n_rounds > splitting_rounds and len(small) == 0:
            return np.asarray(clusters)
        sums = torch.zeros(centres.shape, dtype=torch.from_numpy(rows).dtype)
        sums.index_add_(0, torch.from_numpy(clusters), torch.from_numpy(rows))
        centres = sums.numpy() / np.maximum(counts, 1)[:, None].astype(rows.dtype)
        if n_rounds < splitting_rounds:
            large = np.argsort(-counts)[: len(small)]
            gaps = split_gap * rows.std(axis=0) * rng.standard_normal((len(small), rows.shape[1]))
            centres[small] = centres[large] + gaps
        else:
            centres = np.delete(centres, small, axis=0)


def are_shared(scores: np.ndarray) -> np.ndarray:
    """Which principal axes, given their pictures' unit `scores`, are not mostly one picture's."""
    return np.square(scores).max(axis=0) <= 0.5


def _cholesky_roots(deviations: list[np.ndarray]) -> list[np.ndarray]:
    """Of each cluster's covariance, shrunk towards the pooled one."""
    scatters = [each.T @ each for each in deviations]
    pooled = sum(scatters) / sum(map(len, deviations))
    ridge = 1e-3 * np.eye(deviations[0].shape[1])  # keeps a covariance positive definite
    # The pooled covariance counts as this many codes, so a small class still varies.
    prior_codes = 2
    return [
        np.linalg.cholesky((scatter + prior_codes * pooled) / (len(each) + prior_codes) + ridge)
        for scatter, each in zip(scatters, deviations, strict=True)
    ]


def _principal_factors(
    deviations: np.ndarray, weights: np.ndarray | float, rank: int
) -> np.ndarray:
    """A cluster's leading axes in the `weights`' metric, scaled by its spread along them."""
    scores = np.linalg.svd(deviations * weights, full_matrices=False)[0]
    scores = scores[:, are_shared(scores)]
    codes_per_factor = 2.5  # with more factors, a mode would span its own pictures
    scores = scores[:, : min(rank, int(len(deviations) / codes_per_factor))]
    factors = deviations.T @ scores / np.sqrt(len(deviations))
    return np.pad(factors, [(0, 0), (0, rank - factors.shape[1])])
