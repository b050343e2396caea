"""`MMDLoss` with no settings, against the losses that one writes in ten lines.

python -m benchmarks.losses {problems,grid} DATA [--write]

Every arm trains the same network with the same optimiser, for the same time of one core.
"""

import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.datasets import load_digits
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score
from threadpoolctl import threadpool_limits
from torch import nn

import fourierswarm as fs
from benchmarks.harness import hardware, part_options, publish, remembered, table

BATCH_SIZE, HIDDEN, RATE = 256, 128, 3e-3
N_SEEDS = 2
SECONDS, GRID_SECONDS = 10, 60
GRID_MODES = np.stack(np.meshgrid(*[np.linspace(-4, 4, 5)] * 2), axis=-1).reshape(-1, 2)
GRID_SPREAD = 0.05


def rows_of(problem, data):
    """The training rows, the held-out ones, and the number of the generator's inputs."""
    rng = np.random.default_rng(0)
    if problem == "grid":
        rows, n_held_out, n_inputs = (
            rng.normal(rng.choice(GRID_MODES, 22_500), GRID_SPREAD),
            2500,
            2,
        )
    elif problem == "magic":
        frame = pd.read_csv(Path(data, "tabular", "magic.csv.gz")).drop(columns="target")
        rows, n_held_out, n_inputs = ((frame - frame.mean()) / frame.std()).to_numpy(), 3000, 32
    else:
        rows, n_held_out, n_inputs = load_digits().data / 16, 600, 10
    rows = rng.permutation(rows)
    return torch.tensor(rows[n_held_out:]).float(), rows[:n_held_out], n_inputs


def kernel_loss(kernel):
    """The unbiased MMD² under a kernel of squared distances, up to a constant."""

    def loss(generated, real):
        n, both = len(generated), torch.cat([generated, real])
        lengths = both.square().sum(dim=1)
        squares = torch.addmm(lengths[:n, None] + lengths, generated, both.T, alpha=-2)
        within, across = kernel(squares.clamp(min=1e-8)).split([n, len(real)], dim=1)
        return (within.sum() - within.trace()) / (n * (n - 1)) - 2 * across.mean()

    return loss


def five_gaussians(train):
    """Bandwidths that halve from the median distance. The clamp avoids slow denormal numbers."""
    median = torch.pdist(train[:1000]).median().item()
    factors = [-0.5 * (2**halvings / median) ** 2 for halvings in range(5)]
    return kernel_loss(lambda squares: sum((f * squares).clamp(min=-30).exp() for f in factors))


def sliced_wasserstein(generated, real):
    directions = nn.functional.normalize(torch.randn(64, real.shape[1]))
    quantiles = [(directions @ side.T).sort().values for side in (generated, real)]
    return nn.functional.mse_loss(*quantiles)


ARMS = {
    "`MMDLoss()`": lambda train: fs.nn.MMDLoss(),
    "five Gaussians": five_gaussians,
    "energy distance": lambda train: kernel_loss(lambda squares: -squares.sqrt()),
    "sliced Wasserstein": lambda train: sliced_wasserstein,
}


def generated_rows(problem, data, arm, seed, seconds):
    """Rows from a network trained by the `arm`'s loss, and as many held-out real ones."""
    train, held_out, n_inputs = rows_of(problem, data)
    ARMS[arm](train)(train[:8].clone().requires_grad_(), train[8:16]).backward()  # compiles
    torch.manual_seed(seed)
    layers = [nn.Linear(n_inputs, HIDDEN)]
    for width in (HIDDEN, HIDDEN, train.shape[1]):
        layers += [nn.ReLU(), nn.Linear(HIDDEN, width)]
    network = nn.Sequential(*layers, nn.Sigmoid() if problem == "digits" else nn.Identity())
    loss, optimiser = ARMS[arm](train), torch.optim.Adam(network.parameters(), betas=(0.5, 0.99))
    end = time.process_time() + seconds
    while (left := (end - time.process_time()) / seconds) > 0:
        optimiser.param_groups[0]["lr"] = RATE * left
        optimiser.zero_grad()
        real = train[torch.randint(len(train), (BATCH_SIZE,))]
        loss(network(torch.randn(BATCH_SIZE, n_inputs)), real).backward()
        optimiser.step()
    made = network(torch.randn(len(held_out), n_inputs)).detach().numpy()
    # Unrounded pixels would give themselves away, however good they were.
    return (made * 16).round() / 16 if problem == "digits" else made, held_out


def detector_auc(made, real):
    trees = HistGradientBoostingClassifier(max_iter=60, random_state=0)
    folds, sides = StratifiedKFold(2, shuffle=True, random_state=0), np.repeat([0, 1], len(real))
    return cross_val_score(
        trees, np.vstack([made, real]), sides, cv=folds, scoring="roc_auc"
    ).mean()


def grid_coverage(made, _):
    """The modes with a fifth of their share of the rows, and the share of rows at any mode."""
    is_near = np.linalg.norm(made[:, None] - GRID_MODES, axis=2) < 3 * GRID_SPREAD
    return int(np.sum(is_near.mean(axis=0) >= 0.2 / len(GRID_MODES))), is_near.any(axis=1).mean()


def by_seed(judge, problem, data, arm, seconds, n_seeds=N_SEEDS):
    def work():
        return [judge(*generated_rows(problem, data, arm, s, seconds)) for s in range(n_seeds)]

    return remembered(f"losses/{problem}-{arm.split()[0].strip('`()')}-{seconds}", work)


def problems(data):
    names = ["grid", "magic", "digits"]
    rows = [
        [arm, *(f"{np.mean(by_seed(detector_auc, p, data, arm, SECONDS)):.3f}" for p in names)]
        for arm in ARMS
    ]
    return table(["loss", *names], rows)


def grid(data):
    rows = []
    for arm in list(ARMS)[:2]:
        ((n_modes, share),) = by_seed(grid_coverage, "grid", data, arm, GRID_SECONDS, n_seeds=1)
        rows.append([arm, n_modes, f"{share:.0%}"])
    return table(["loss", "modes covered, of 25", "rows at a mode"], rows)


def main():
    parts = {"problems": problems, "grid": grid}
    options = part_options(__doc__, parts)
    torch.set_num_threads(1)
    with threadpool_limits(1):
        text = f"{parts[options.part](options.data)}\n\nMachine: {hardware()}."
    publish("benchmarks/pictures.md", f"losses-{options.part}", text, options.write)


if __name__ == "__main__":
    main()
