import errno
import io
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer

import fourierswarm as fs
from fourierswarm.cli import console, main
from tests.cli.test_commands import _in_a_scratch_folder, run, tables  # noqa: F401


def interrupt(model):
    if model.progress_.step == 2:
        raise KeyboardInterrupt


def test_an_interrupted_rerun_keeps_the_finished_model_and_can_be_resumed(digits):
    fs.ImageGenerator(n_steps=3, random_state=0).fit(digits[:50], checkpoint="m.safetensors")
    finished = Path("m.safetensors").read_bytes()
    with pytest.raises(KeyboardInterrupt):
        fs.ImageGenerator(n_steps=5).fit(
            digits[:60], checkpoint="m.safetensors", callback=interrupt
        )
    assert Path("m.safetensors").read_bytes() == finished
    assert fs.load("m-unfinished.safetensors").progress_.step == 2
    fs.ImageGenerator().fit(digits[:60], checkpoint="m.safetensors", resume=True)
    assert fs.load("m.safetensors").progress_.step == 5
    assert [path.name for path in Path().iterdir()] == ["m.safetensors"]


def test_a_fault_in_a_callback_loses_no_step(digits):
    with pytest.raises(ZeroDivisionError):
        fs.ImageGenerator(n_steps=5).fit(digits[:50], checkpoint="m", callback=lambda _: 1 / 0)
    assert fs.load("m").progress_.step == 1


def test_training_goes_on_where_its_curves_cannot_be_written(digits):
    np.save("digits.npy", digits[:50])
    Path("model-progress").symlink_to("gone")
    assert "goes on without grids" in run("train", "digits.npy", "--steps", 3).stderr
    assert fs.load("model.safetensors").progress_.fraction == 1


@pytest.mark.parametrize(("code", "status"), [(errno.EPIPE, 1), (errno.ENOSPC, 2), (None, 1)])
def test_the_exit_status_survives_a_broken_standard_output(tables, monkeypatch, code, status):  # noqa: F811
    def fail(*_, **__):
        raise OSError(code, os.strerror(code))

    with Path("out").open("w") as output, monkeypatch.context() as patch:
        patch.setattr(sys, "argv", ["fourierswarm", "compare", "a.csv", "b.csv", "--exit-code"])
        patch.setattr(sys, "stdout", output if code else None)
        if code:
            patch.setattr(typer, "echo", fail)
        with pytest.raises(SystemExit) as ended:
            main()
    assert ended.value.code == status


def test_results_print_where_the_encoding_lacks_their_signs(rng, monkeypatch):
    x = rng.normal(size=(99, 2))
    result = fs.compare({"名": x[:, 0]}, {"名": x[:, 1] + 3}, random_state=0)
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(pipe := io.BytesIO(), "cp1252"))
    print(result, flush=True)  # noqa: T201
    console.say("1 → 2 × 3")
    assert b"\\u540d" in pipe.getvalue()
    assert pipe.getvalue().endswith("1 -> 2 × 3\n".encode("cp1252"))


def test_a_command_overwrites_its_own_earlier_output_and_nothing_else(rng):
    table = pd.DataFrame({"x": rng.random(60), "y": rng.random(60)})
    for name in ("real.csv", "test.csv"):
        table.to_csv(name, index=False)
    fs.TableGenerator(n_steps=2, random_state=0).fit(table).save("model.safetensors")
    Path("page.html").write_text("<p>my own page</p>")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for arguments in (
        ["sample", "-o", "test.csv"],
        ["fit", "real.csv", "--target", "y"],
        ["compare", "real.csv", "test.csv", "--report", "page.html"],
        ["compare", "real.csv", "test.csv", "--report", "real.csv"],
    ):
        assert "--force" in run(*arguments, status=2).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    for seed in (0, 1):
        run("sample", "-o", "made.csv", "--seed", seed)
        run("compare", "real.csv", "test.csv", "--report", "report.html")
    run("sample", "-o", "test.csv", "--force", "-n", 7)
    assert len(pd.read_csv("test.csv")) == 7
