"""Check the paper's theory, and redraw its Figures 2 to 4.

python -m experiments.paper [CHECK ...] [--quick] [--write]
"""

import argparse
from pathlib import Path

from benchmarks.harness import DOCS, publish
from experiments import bounds, limit, synthetic

CHECKS = {
    "convergence": limit.convergence,
    "gradient-flow": limit.gradient_flow,
    "chaos": limit.chaos,
    "consistency": bounds.consistency,
    "travel": bounds.travel,
    "figure-2": synthetic.figure_2,
    "figure-3": synthetic.figure_3,
    "figure-4": synthetic.figure_4,
}


def main(arguments=None):
    names = [*CHECKS, "animation"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=f"any of {', '.join(names)}")
    parser.add_argument("--quick", action="store_true", help="small sizes, for a smoke test")
    parser.add_argument("--out", type=Path, default=Path("results/paper"))
    parser.add_argument("--write", action="store_true", help="update docs/paper.md and its figures")
    options = parser.parse_args(arguments)
    if unknown := set(options.checks) - set(names):
        parser.error(f"unknown check {unknown.pop()!r}: choose from {', '.join(names)}")
    out = DOCS / "figures" if options.write else options.out
    out.mkdir(parents=True, exist_ok=True)

    findings = {}
    for name in options.checks or names:
        if name == "animation":
            limit.animate(out / "particles.gif", options.quick)
            continue
        findings[name] = CHECKS[name](options.quick)
        findings[name].figure.savefig(out / f"{name}.png", dpi=80)
        print(f"{name}: ", end="")
        publish("paper.md", name, findings[name].text, options.write)
    print(f"The figures are in {out}")
    return findings


if __name__ == "__main__":
    main()
