import numpy as np
import pytest
from PIL import Image

from benchmarks.harness import DOCS
from experiments import gans, paper


@pytest.fixture(scope="module")
def quick_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    findings = paper.main(["--quick", "--out", str(folder)])
    return folder, {name: finding.numbers for name, finding in findings.items()}


def test_every_check_is_drawn_and_has_its_place_in_the_docs(quick_run):
    page = (DOCS / "paper.md").read_text(encoding="utf-8")
    for name in paper.CHECKS:
        assert (quick_run[0] / f"{name}.png").exists()
        assert f"<!-- {name} -->" in page
    with Image.open(quick_run[0] / "particles.gif") as animation:
        assert animation.n_frames > 1


def test_the_verdicts_hold_at_small_sizes(quick_run):
    found = quick_run[1]
    assert -0.7 < found["convergence"]["rate"] < -0.3
    assert found["convergence"]["last"] < found["convergence"]["travelled"] / 8
    assert found["gradient-flow"]["largest_change"] < 0
    assert abs(found["chaos"]["last"]) < abs(found["chaos"]["first"]) / 2
    assert found["consistency"]["slack"] > 10
    assert found["consistency"]["gaps"][1][-1] < found["consistency"]["optimum"] / 5
    assert (found["travel"]["radon"], found["travel"]["excess"]) == pytest.approx((2, 1), abs=0.01)
    np.testing.assert_allclose(
        found["figure-2"]["measured"], found["figure-2"]["corrected"], atol=0.005
    )
    assert found["figure-3"]["core"][1000] < 0.08
    assert found["figure-4"]["power"]["embedding, then particles", 0.9] == 1


def test_table_1_tunes_every_method_equally_and_keeps_the_best_trial(digits):
    scale = gans.CPU | {"size": {"width": 2}, "trial": {"n_steps": 1}, "n_scored": 8}
    assert {len(gans.candidates(method, scale)) for method in gans.METHODS} == {6}
    distances = iter([5, 4, 1, 3, 2, 6])
    found = gans.tuned("GMMN", scale, digits, lambda samples: next(distances))
    assert (found["settings"]["bandwidth"], found["settings"]["learning_rate"]) == (40, 5e-4)
