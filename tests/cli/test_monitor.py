import json
import multiprocessing
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import fourierswarm as fs
from tests.cli.test_commands import _in_a_scratch_folder, run  # noqa: F401
from tests.monitoring.test_deployed import week
from tests.render.test_html import NASTY, Page, drawn_in_a_browser, needs_chromium


def write(name, rng, n, factor=1):
    table = {
        NASTY: factor * rng.lognormal(0, 0.3, n).round(3),
        "code": rng.choice(["007", "008", "A1"], n),
        "sensor": rng.choice([-200, 1.25, 2.5, 3.5], n),
    }
    pd.DataFrame(table).to_csv(name, index=False, sep=";", decimal=",")


@pytest.fixture
def state(rng):
    write("reference.csv", rng, 1000)
    run("monitor", "init", "reference.csv", "-o", "state", "--na", "-200,0", "--period", 20)
    for name, factor in (("a.csv", 1), ("b.csv", 1), ("bad.csv", 1000)):
        write(name, rng, 100, factor)


def checked(*names, status=0):
    output = run("monitor", "check", "state", *names, "--json", "--exit-code", status=status).stdout
    return list(map(json.loads, output.splitlines()))


def test_a_cron_job_counts_each_file_once_and_exits_with_1_on_a_new_alarm(state):
    assert [check["number"] for check in checked("a.csv", "bad.csv", status=1)] == [1, 2]
    (again,) = checked("bad.csv", status=1)
    assert (again["number"], again["culprits"], again["since"]) == (2, [NASTY], 2)
    assert "× 1,000" in again["columns"][0]["change"]
    run("monitor", "reset", "state")
    assert [check["number"] for check in checked("a.csv", "bad.csv", "b.csv")] == [1, 2, 3]


def test_a_batch_of_one_row_is_read_as_the_reference_was(state):
    header = Path("a.csv").read_text().splitlines()[0]
    Path("one.csv").write_text(f"{header}\n1,100;007;-200,0\n")
    Path("word.csv").write_text(f"{header}\n1,1;007;2,5\nerror;007;2,5\n")
    one, word = checked("one.csv", "word.csv", status=1)
    assert (one["n_rows"], one["schema"], one["alarm"]) == (1, {}, False)
    assert "row 2 has 'error'" in word["schema"][NASTY]


def test_a_bad_file_is_an_error_that_loses_no_other(state):
    Path("empty.csv").write_text(Path("a.csv").read_text().splitlines()[0] + "\n")
    result = run("monitor", "check", "state", "a.csv", "empty.csv", "lost.csv", "b.csv", status=2)
    assert [line.split(":")[0] for line in result.stderr.splitlines()].count("error") == 2
    assert len(fs.load("state").history) == 2
    assert "no such monitor" in run("monitor", "check", "lost", "a.csv", status=2).stderr
    assert "not a fourierswarm model" in run("monitor", "report", "a.csv", status=2).stderr


def test_jobs_at_once_lose_no_batch(state):
    def job(number):
        with fs.Monitor.open("state") as monitor:
            monitor.update(pd.read_csv("a.csv", sep=";", decimal=",")[:5], batch_id=number)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(job, range(4)))
    assert sorted(fs.load("state").history["batch_id"]) == list("0123")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_kill_while_saving_leaves_the_last_state_and_no_lock(state):
    def job():
        os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
        with fs.Monitor.open("state") as monitor:
            monitor.reset()

    checked("a.csv")
    before = Path("state").read_bytes()
    (process := multiprocessing.get_context("fork").Process(target=job)).start()
    process.join()
    assert (process.exitcode, Path("state").read_bytes()) == (-signal.SIGKILL, before)
    assert checked("b.csv")[0]["number"] == 2


@pytest.fixture
def report(state):
    assert "no batch has been checked" in fs.load("state").to_html()
    checked("a.csv", "b.csv", "bad.csv", status=1)
    run("monitor", "report", "state", "-o", "report.html")
    return Path("report.html").read_text(encoding="utf-8")


def test_the_report_is_self_contained_and_text_stays_text(report):
    page = Page(report)
    assert "script" not in page.tags
    assert all(link.startswith("data:") for link in page.links)
    assert f"ALARM: a change in {NASTY} since check 3" in page.text


@needs_chromium
def test_a_browser_draws_the_report_within_a_narrow_window(report, tmp_path):
    assert drawn_in_a_browser(report, tmp_path) == "3 pictures, 0 too wide"


def test_changes_says_where_and_why(rng):
    write("a.csv", rng, 200)
    write("b.csv", rng, 100, 1000)
    rows = Path("a.csv").read_text() + Path("b.csv").read_text().split("\n", 1)[1]
    Path("both.csv").write_text(rows)
    (found,) = json.loads(run("changes", "both.csv", "--json", "--exit-code", status=1).stdout)
    assert (found["position"], found["culprits"]) == (200, [NASTY])
    assert "After 200 rows" in run("changes", "both.csv").stdout
    assert "as independent" in run("changes", "both.csv", "--time", "False").stdout
    assert run("changes", "a.csv", "--time", "True").stdout.startswith("No change found in 200")


def test_labels_accept_and_reports_from_the_command_line(rng):
    pd.concat(week(rng, number, 100) for number in range(8)).to_csv("year.csv", index=False)
    rows = week(rng, 8, 100).eval("spend = spend * 100")
    rows.drop(columns="churned").to_csv("today.csv", index=False)
    rows[["id", "churned"]].to_csv("labels.csv", index=False)
    roles = "--period week --by region --target churned --prediction p --key id".split()  # noqa: SIM905
    run("monitor", "init", "year.csv", "-o", "state", *roles)
    (check,) = checked("today.csv", "--batch-id", "w8", "--time", "2024-07-01", status=1)
    assert (check["batch_id"], check["time"], check["culprits"]) == ("w8", "2024-07-01", ["spend"])
    assert "accuracy: observed" in run("monitor", "labels", "state", "labels.csv").stdout
    run("monitor", "accept", "state", "spend")
    for name in ("h.csv", "h.json", "h.parquet") * 2:  # an earlier report may be replaced
        run("monitor", "report", "state", "-o", name)
        assert fs.read_table(name).accepted.tolist() == ["spend"]
    assert checked("lost.csv", status=2)[0].keys() == {"name", "error"}
    assert "--force" in run("monitor", "init", "year.csv", "-o", "state", status=2).stderr
    assert "--force" in run("monitor", "report", "state", "-o", "year.csv", status=2).stderr


def test_a_partition_is_named_by_its_folder_and_counts_once(state):
    Path("day=7").mkdir()
    fs.read_table("a.csv", na="-200,0", text="code").to_parquet("day=7/0.parquet")
    first, again = checked("day=7/0.parquet", "day=7")
    assert first == again
    assert first["name"].startswith("day=7/0.parquet")
