import doctest
import re
import runpy
from importlib import import_module
from pathlib import Path

import pytest
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from typer.main import get_command

import fourierswarm
from fourierswarm.cli import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WITH_EXAMPLES = [path for path in sorted(ROOT.glob("src/**/*.py")) if b">>>" in path.read_bytes()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_code_runs_and_its_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    for link in re.findall(r"\]\((?!http)([^)#]+\.\w+)", text):
        assert (page.parent / link).exists(), link
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})


def test_the_reference_has_every_public_name_and_command():
    api, commands = ((ROOT / "docs" / name).read_text() for name in ("api.md", "commands.md"))
    assert set(re.findall(r"::: fourierswarm\.(\w+)", api)) >= set(dir(fourierswarm))
    assert set(re.findall(r"help: (\w+)", commands)) == set(get_command(app).commands)


def test_the_learned_kernel_beats_the_svms_own_in_the_example():
    scores = runpy.run_path(str(ROOT / "examples" / "svm_kernel.py"))["scores"]
    assert scores["learned"] > 0.9 > 0.8 > scores["rbf"]


@pytest.mark.parametrize("path", WITH_EXAMPLES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_the_examples_in_docstrings(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = import_module(".".join(path.relative_to(ROOT / "src").with_suffix("").parts))
    failed, attempted = doctest.testmod(module, globs={}, optionflags=doctest.ELLIPSIS)
    assert failed == 0 < attempted


def test_every_public_name_has_an_example():
    names = {name: getattr(fourierswarm, name) for name in dir(fourierswarm)}
    for package in (names.pop("meanfield"), names.pop("nn")):
        names |= {name: getattr(package, name) for name in package.__all__}
    assert [name for name, value in names.items() if ">>>" not in value.__doc__] == []


def test_the_loss_example_learns_the_two_moons():
    example = runpy.run_path(str(ROOT / "examples" / "mmd_loss.py"))
    torch = example["torch"]
    rows = torch.cat([example["data"][:1000], example["model"](torch.randn(1000, 4)).detach()])
    accuracy = cross_val_score(KNeighborsClassifier(15), rows.numpy(), [0] * 1000 + [1] * 1000)
    assert accuracy.mean() < 0.65  # real against generated; 0.5 is chance
