import numpy as np
import pytest
from PIL import Image

from benchmarks.harness import DOCS
from experiments import gans, paper
from fourierswarm.evaluation.encoders import Encoder
from tests.generators.test_image import pixels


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


def test_figure_1_and_its_table(digits, tmp_path):
    models = gans.train_all({"digits": digits}, {"n_steps": 2, "width": 2}, 2, tmp_path)
    text = gans.score_table(
        digits, models["digits"], Encoder("pixels", lambda x: (pixels(x), None)), 100
    )
    cells = [line.split(" | ") for line in text.splitlines()[4:]]
    distances = {row[0].strip("| "): float(row[2].split()[0]) for row in cells}
    assert list(distances) == [*gans.METHODS, "real pictures"]
    assert min(distances, key=distances.get) == "real pictures"
    assert len(gans.figure_1(models).axes) == 4
