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
OTHERS = ("wine_quality", "cpu_act", "protein_casp", "electricity", "letter")
SEEDS = range(3)
LINEAR = {"guess": "linear", "n_steps": 1500, "learning_rate": 4e-3}
ARMS = {
    "learned": {},
    "fixed": {"kernel": "fixed"},
    "linear-learned": LINEAR,
    "linear-fixed": LINEAR | {"kernel": "fixed"},
}


def ours(train, n, seed, **settings):
    return fs.TableGenerator(random_state=seed, **settings).fit(train).sample(n)


def scored(data, name, method, seed=0):
    """One run's scores against held-out rows, and under "real" those of real rows."""

    def run():
        train, held_out = tabular.split(data, name, seed)
        if method in ("CTGAN", "TVAE"):
            seconds = scored(data, name, "learned")["seconds"]
            make = partial(synthesizers.sdv_model, method, seconds)
        else:
            make = getattr(synthesizers, method, None) or partial(ours, **ARMS[method])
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
    for name in TABLES + OTHERS:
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
        runs = {arm: [scored(data, name, arm, seed) for seed in SEEDS] for arm in ARMS}
        aucs = (", ".join(f"{run['detector']:.3f}" for run in runs[arm]) for arm in ARMS)
        lost = np.mean([run["real"]["utility"] - run["utility"] for run in runs["learned"]])
        copies = np.mean([[run["copies"], run["real"]["copies"]] for run in runs["learned"]], 0)
        seconds = np.mean([run["seconds"] for run in runs["learned"]])
        costs = f"{lost:.3f}", "{:.2%} ({:.2%})".format(*copies), f"{seconds:.0f}"
        rows.append([name, *costs, *aucs])
    header = ["table", "utility lost", "copies (real rows')", "seconds", "detector"]
    header += ["with fixed particles", "linear guess", "linear guess, fixed particles"]
    return f"{table(header, rows)}\n\nMachine: {hardware()}."


def main():
    parts = {"rivals": rivals, "particles": particles}
    options = part_options(__doc__, parts)
    publish("benchmarks/tables.md", options.part, parts[options.part](options.data), options.write)


if __name__ == "__main__":
    main()
