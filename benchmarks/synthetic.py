"""The table generator beside other generators, and beside fixed particles.

python -m benchmarks.synthetic {rivals,particles} DATA [--write]

Results are kept in results/synthetic: delete them after a change. `rivals` needs `ctgan`, which
holds SDV's CTGAN and TVAE.
"""

import time
import warnings
from dataclasses import asdict
from functools import partial

import numpy as np

import fourierswarm as fs
from benchmarks import synthesizers, tabular
from benchmarks.harness import hardware, part_options, publish, remembered, table

TABLES = ("adult", "magic", "california_housing", "hypothyroid", "abalone")
UNTUNED = ("wine_quality", "cpu_act", "phoneme")
SEEDS = range(3)


def ours(train, n, seed, kernel="learned"):
    return fs.TableGenerator(kernel=kernel, random_state=seed).fit(train).sample(n)


def scored(data, name, method, seed=0):
    """One run's scores against held-out rows, and under "real" those of real rows."""

    def run():
        train, held_out = tabular.split(data, name, seed)
        if method in ("CTGAN", "TVAE"):
            seconds = scored(data, name, "learned")["seconds"]
            make = partial(synthesizers.sdv_model, method, seconds)
        else:
            make = getattr(synthesizers, method, partial(ours, kernel=method))
        with warnings.catch_warnings(action="ignore"):
            began = time.process_time()
            rows = make(train, len(train), seed)
            seconds = time.process_time() - began
            result = fs.evaluate_table(
                train, rows, held_out=held_out, target="target", random_state=0
            )
        extra = {"nearer": result.nearer_to_training, "real": asdict(result.floor)}
        return asdict(result.generated) | extra | {"seconds": seconds}

    return remembered(f"synthetic/{method}-{name}-{seed}", run)


def rivals(data):
    labels = {"learned": "fourierswarm", "cart": "sequential CART", "copula": "Gaussian copula"}
    rows = []
    for name in TABLES + UNTUNED:
        methods = (*labels, "CTGAN", "TVAE") if name in TABLES else ("learned", "cart")
        found = {labels.get(method, method): scored(data, name, method) for method in methods}
        found = {"real rows": found["fourierswarm"]["real"]} | found
        for place, (label, scores) in enumerate(found.items()):
            cells = [
                f"{scores['detector']:.3f}",
                f"{scores['utility']:.3f}",
                f"{scores['copies']:.2%}",
            ]
            cells.append(f"{scores['nearer']:.0%}" if place else "")
            rows.append(["" if place else f"**{name}**", label, *cells])
    return table(
        ["table", "rows from", "detector", "utility", "copies", "nearer to training"], rows
    )


def particles(data):
    rows = []
    for name in TABLES:
        learned, fixed = (
            [scored(data, name, k, seed) for seed in SEEDS] for k in ("learned", "fixed")
        )
        aucs = (", ".join(f"{run['detector']:.3f}" for run in runs) for runs in (learned, fixed))
        lost = np.mean([run["real"]["utility"] - run["utility"] for run in learned])
        copies = np.mean([[run["copies"], run["real"]["copies"]] for run in learned], axis=0)
        seconds = np.mean([run["seconds"] for run in learned])
        rows.append(
            [name, *aucs, f"{lost:.3f}", "{:.2%} ({:.2%})".format(*copies), f"{seconds:.0f}"]
        )
    header = [
        "table",
        "detector: learned",
        "fixed",
        "utility lost",
        "copies (real rows')",
        "seconds",
    ]
    return f"{table(header, rows)}\n\nMachine: {hardware()}."


def main():
    parts = {"rivals": rivals, "particles": particles}
    options = part_options(__doc__, parts)
    publish("benchmarks.md", options.part, parts[options.part](options.data), options.write)


if __name__ == "__main__":
    main()
