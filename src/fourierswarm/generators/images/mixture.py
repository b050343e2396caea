"""A Gaussian mixture over the pictures' codes, with modes of its own for each class."""

import warnings

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor, nn

_PRIOR_CODES = 2  # the pooled covariance counts as this many codes, so no mode is one picture
_RIDGE = 1e-3  # keeps a covariance positive definite


class GaussianMixture(nn.Module):
    """Maps standard normal noise to codes of `size` numbers."""

    bounds: Tensor  # where each mode's share of [0, 1] ends; the modes are in order of class
    class_bounds: Tensor  # 0, and then where each class's share ends
    means: Tensor
    roots: Tensor  # of the covariances

    def __init__(self, size: int, n_modes: int, n_classes: int) -> None:
        super().__init__()
        n_modes += n_classes - 1  # room to round each class's share of the modes up
        self.register_buffer("bounds", torch.ones(n_modes))
        self.register_buffer("means", torch.zeros(n_modes, size))
        self.register_buffer("roots", torch.eye(size).repeat(n_modes, 1, 1))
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
            modes = _k_means(own * weights, n_modes, rng)
            clusters += [own[modes == mode].astype(np.float64) for mode in np.unique(modes)]
        sizes = np.array([len(cluster) for cluster in clusters])
        self.bounds[: len(clusters) - 1] = torch.tensor(sizes.cumsum()[:-1] / len(codes))
        self.class_bounds[1:] = torch.tensor(counts.cumsum() / len(codes))

        deviations = [cluster - cluster.mean(axis=0) for cluster in clusters]
        pooled = sum(each.T @ each for each in deviations) / len(codes)
        for mode, (cluster, each) in enumerate(zip(clusters, deviations, strict=True)):
            covariance = (each.T @ each + _PRIOR_CODES * pooled) / (len(each) + _PRIOR_CODES)
            covariance += _RIDGE * np.eye(len(covariance))
            self.means[mode] = torch.tensor(cluster.mean(axis=0))
            self.roots[mode] = torch.tensor(np.linalg.cholesky(covariance))

    def forward(self, noise: Tensor, of_class: int | None = None) -> Tensor:
        """`noise` has one more column than a code: the last picks the mode."""
        uniform = torch.special.ndtr(noise[:, -1])
        if of_class is not None:
            low, high = self.class_bounds[of_class : of_class + 2]
            uniform = torch.lerp(low, high, uniform).clamp(torch.nextafter(low, high), high)
        mode = torch.searchsorted(self.bounds, uniform)
        return self.means[mode] + (noise[:, None, :-1] @ self.roots[mode].mT)[:, 0]


def _k_means(rows: np.ndarray, n_clusters: int, rng: np.random.Generator) -> np.ndarray:
    search = KMeans(
        n_clusters, init="random", n_init=1, max_iter=20, random_state=rng.integers(2**32)
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return np.asarray(search.fit_predict(rows))
