import json
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

import fourierswarm as fs
from fourierswarm.cli import app
from tests.test_storage import FIXTURES


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == status, result.output
    return result


@pytest.fixture
def tables(rng):
    for name, shift in (("a.csv", 0), ("same.csv.gz", 0), ("b.csv", 1)):
        columns = {
            "x\x1b[2J[red]": rng.normal(shift, 1, 100),
            "y": rng.random(100),
            "id": range(100),
        }
        pd.DataFrame(columns).to_csv(name, index=False)


@pytest.fixture
def model(digits):
    np.save("digits.npy", digits)
    run("train", "digits.npy", "--steps", 5)


def test_compare_prints_a_verdict_and_keeps_names_as_text(tables):
    result = run("compare", "a.csv", "b.csv", "--exit-code", status=1)
    assert result.stdout.startswith("a.csv and b.csv differ")
    assert r"x\x1b[2J[red]" in result.stdout
    assert "note: column 'id' is set aside" in result.stderr
    assert run("compare", "a.csv", "same.csv.gz", "--exit-code").stdout.startswith(
        "No difference found"
    )


def test_compare_takes_weights_covariates_and_strictness(tables):
    flags = "--weights", "y", "--adjust", "id", "--permutations", 99, "--json"
    parsed = json.loads(run("compare", "a.csv", "b.csv", *flags).stdout)
    assert (parsed["adjusted_for"], parsed["n_permutations"]) == (["id"], 99)
    assert max(parsed["n_effective"]) < 90
    pd.read_csv("a.csv").drop(columns="y").to_csv("less.csv", index=False)
    run("compare", "a.csv", "less.csv", "--strict", "--exit-code", status=1)
    pd.read_csv("b.csv")[:2].to_csv("two.csv", index=False)
    run("compare", "two.csv", "two.csv", "--exit-code", status=2)  # too few rows for a verdict


def test_compares_json_is_seeded_and_keyed_as_the_result(tables):
    first, second = (
        run("compare", "a.csv", "b.csv", "--json", "--ignore", "id,y").stdout for _ in range(2)
    )
    result = fs.compare(
        fs.read_table("a.csv"), fs.read_table("b.csv"), ignore=["id", "y"], random_state=0
    )
    parsed = json.loads(first)
    assert first == second
    assert set(parsed) == {name for name in vars(result) if not name.startswith("_")}
    assert (parsed["pvalue"], parsed["reject"]) == (result.pvalue, True)
    assert [row["column"] for row in parsed["columns"]] == list(result.columns.index)


def test_compare_on_the_telescope_data(shared_data):
    magic = fs.read_table(shared_data / "tabular" / "magic.csv.gz")
    classes, rows = magic.pop("target"), magic.sample(frac=1, random_state=0)
    parts = {
        "g": magic[classes == "g"],
        "h": magic[classes == "h"],
        "odd": rows[::2],
        "even": rows[1::2],
    }
    for name, part in parts.items():
        part.to_csv(f"{name}.csv", index=False)
    run("compare", "g.csv", "h.csv", "--exit-code", status=1)
    run("compare", "odd.csv", "even.csv", "--exit-code", status=0)


def test_train_then_sample_in_every_form(model, tmp_path):
    for output in ("samples.png", "out.npy", "out.npz", "folder"):
        run("sample", "model.safetensors", "-n", 12, "-o", output)
    expected = fs.load("model.safetensors").sample(12, random_state=0)
    for output in ("out.npy", "out.npz", "folder"):
        np.testing.assert_array_equal(fs.read_images(output), expected)
    with Image.open("samples.png") as grid:
        np.testing.assert_array_equal(np.asarray(grid)[2:58:7, 60:116:7, 0], expected[1])
    assert {path.name for path in (tmp_path / "model-progress").iterdir()} == {
        "curves.png",
        "step-0000005.png",
    }


def test_train_with_labels_then_sample_one(digits):
    np.savez("digits.npz", x_train=digits, y_train=np.arange(len(digits)) % 3)
    assert "Labels: 0, 1, 2" in run("train", "digits.npz", "--labels", "--steps", 5).stdout
    run("sample", "-n", 4, "--label", 2, "-o", "two.npy")
    expected = fs.load("model.safetensors").sample(4, random_state=0, label=2)
    np.testing.assert_array_equal(np.load("two.npy"), expected)
    assert "unknown label '3'" in run("sample", "--label", 3, status=2).stderr


def test_ctrl_c_saves_and_resume_finishes(digits, tmp_path):
    np.save("digits.npy", digits)
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from fourierswarm.generators import training; training.CHECKPOINT_SECONDS = 0;"
        "from fourierswarm.cli import main; main()"
    )
    command = [sys.executable, "-c", script, "train", "digits.npy", "--max-minutes", "2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (tmp_path / "model.safetensors").exists():
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert "--resume" in process.communicate()[1]
    assert process.returncode == 130
    done = fs.load("model.safetensors").progress_.step
    assert f"{done + 2} steps" in run("train", "digits.npy", "--resume", "--steps", done + 2).stdout


def test_evaluate_with_an_encoder_from_a_folder(model):
    transformers = pytest.importorskip("transformers")
    tiny = transformers.Dinov2Config(
        hidden_size=8, num_hidden_layers=1, num_attention_heads=1, image_size=28
    )
    transformers.Dinov2Model(tiny).save_pretrained("encoder")
    options = ("-n", 50, "--encoder", "encoder")
    copied = json.loads(run("evaluate", "digits.npy", "digits.npy", "--json", *options).stdout)
    assert (copied["nearest"], copied["generated"]["copies"]) == (list(range(50)), 1)
    assert copied["generated"]["fid"] is None
    assert (
        "not the FID"
        in run(
            "evaluate", "digits.npy", "model.safetensors", "--nearest", "near.png", *options
        ).stdout
    )
    assert Image.open("near.png").size == (698, 520)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("compare a.csv absent.csv", "absent.csv: no such file"),
        ("compare a.csv empty.csv", "empty.csv: it is empty"),
        ("compare a.csv ragged.csv", "ragged.csv: line 3 has 3 cells"),
        ("compare a.csv header.csv", "b has no rows"),
        ("compare a.csv b.csv --report b.csv", "also an input"),
        ("train a.csv --kind pictures", "not a whole file of pictures"),
        ("train a.csv --preset paper", "are for pictures"),
        ("train a.csv --labels", "are for pictures"),
        ("sample pictures --label 1", "trained without labels"),
        ("train a.csv -o absent/model", "does not exist"),
        ("sample a.csv", "not a fourierswarm model"),
        ("sample kernel", "holds a ParticleKernel"),
        ("sample pictures -o out.txt", "use .png"),
        ("sample pictures -o .", "already in use"),
        ("sample pictures --given a=b", "is for tables"),
    ],
)
def test_an_error_is_one_line_and_status_2(tables, tmp_path, arguments, message):
    for name, text in {
        "empty.csv": "",
        "ragged.csv": "x,y\n1,2\n3,4,5\n",
        "header.csv": "y\n",
    }.items():
        (tmp_path / name).write_text(text)
    fs.ParticleKernel([1.0]).save("kernel")
    shutil.copy(FIXTURES / "image-generator-1.safetensors", "pictures")
    result = run(*arguments.split(), status=2)
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    assert line.startswith("error: ")
    assert message in line


def test_the_demo_says_where_its_pictures_are(tmp_path):
    output = run("demo", "--max-minutes", 0.02).stdout
    assert output.index("tumours differ in ") < output.index("No difference found")
    assert output.index("Check 3: no alarm") < output.index(
        "Check 4: ALARM: a change in worst area"
    )
    assert str(tmp_path / "fourierswarm-demo" / "generated.png") in output
    assert (tmp_path / "fourierswarm-demo" / "generated.png").exists()


def python(script, *arguments):
    return subprocess.check_output([sys.executable, "-c", script, *arguments], text=True)


def test_without_torch_the_demo_does_half_and_names_the_extra():
    script = (
        "import sys, importlib.util as util; find = util.find_spec;"
        "util.find_spec = lambda name, *rest: None if name == 'torch' else find(name, *rest);"
        "import atexit; atexit.register(lambda: print('torch' in sys.modules));"
        "from fourierswarm.cli import main; main()"
    )
    output = python(script, "demo")
    assert "tumours differ in " in output
    assert "fourierswarm[torch]" in output
    assert output.endswith("False\n")


def test_the_command_line_loads_nothing_heavy():
    assert (
        python("import sys, fourierswarm.cli; print({'numpy', 'torch'} & set(sys.modules))")
        == "set()\n"
    )
