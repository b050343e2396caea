import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fourierswarm as fs
from fourierswarm.monitoring.evidence.baseline import Baseline, variance_of_mean
from fourierswarm.monitoring.evidence.mean_shift import MeanShift
from fourierswarm.monitoring.evidence.particles import WhitenedRows
from fourierswarm.monitoring.evidence.windows import Windows


def one_window(total, n):
    return Windows.empty(1).extended(1, np.array([total], float), n, 0, 10)


def test_windows_hold_the_sums_of_the_latest_batches(rng):
    sums, rows, windows = rng.random((300, 2)), rng.integers(1, 9, 300), Windows.empty(2)
    for number in range(1, 301):
        windows = windows.extended(number, sums[number - 1], rows[number - 1], 0, 200)
    np.testing.assert_allclose(windows.sums, [sums[k - 1 :].sum(axis=0) for k in windows.starts])
    assert windows.rows.tolist() == [rows[k - 1 :].sum() for k in windows.starts]
    ages = 301 - windows.starts
    assert 128 <= ages[0] <= 200
    assert len(ages) <= 16
    assert (ages[:-1] <= 2 * ages[1:]).all()


@pytest.mark.parametrize(("seen", "n", "found"), [(20, 100, 6), (200, 50, 12), (5, 5000, 30)])
def test_a_rare_events_tail_is_near_fishers_exact_one(seen, n, found):
    sample = (np.arange(5000) < seen).astype(np.float32)[:, None]
    baseline = Baseline.fit(np.array([seen / 5000]), 5000, [sample], np.ones(1))
    z = baseline.z_scores(one_window(found, n)).item()
    table = [[found, n - found], [seen, 5000 - seen]]
    assert z == pytest.approx(stats.norm.isf(stats.fisher_exact(table, "greater")[1]), abs=0.35)


def test_a_gaussian_features_tail_is_the_t_tests(rng):
    reference, batch = rng.standard_normal(2000), rng.normal(0.15, 1, 3000)
    baseline = Baseline.fit(reference.mean(keepdims=True), 2000, [reference[:, None]], np.ones(1))
    z = baseline.z_scores(one_window(batch.sum(), 3000)).item()
    assert z == pytest.approx(stats.ttest_ind(batch, reference).statistic, rel=0.05)


@pytest.mark.parametrize(("count", "rho"), [(1, 0.5), (7, 0.0), (12, 0.8)])
def test_the_variance_of_a_mean_of_correlated_periods(count, rho):
    lags = np.abs(np.subtract.outer(np.arange(count), np.arange(count)))
    assert variance_of_mean(count, np.array(rho)) == pytest.approx(np.mean(rho**lags), rel=1e-4)


def false_alarms(draw, n_reference, sizes, **options):
    """In 50 checks for each batch size, at a run length of 20."""
    count = 0
    for seed, size in enumerate(sizes):
        reference = np.vstack([draw(100) for _ in range(n_reference // 100)])
        monitor = fs.Monitor(20, random_state=seed).fit(reference, **options)
        for _ in range(50):
            if monitor.update(draw(size)).alarm:
                count += 1
                monitor.reset()
    return count


def test_false_alarms_keep_to_the_run_length_at_any_batch_size(rng):
    def draw(n):
        return np.c_[rng.lognormal(0, 1.5, n), rng.random(n) < 0.02, rng.standard_t(3, n)]

    assert 1 <= false_alarms(draw, 400, [1, 10, 60, 600]) <= 1.5 * 200 / 20


@pytest.mark.filterwarnings("ignore::fourierswarm.Notice")
def test_periods_own_shifts_are_normal_unless_the_rows_are_declared_independent(rng):
    def draw(n):
        return rng.standard_normal((n, 2)) + rng.normal(0, 0.4, 2)

    assert false_alarms(draw, 2000, [100, 30], period=100) <= 1.5 * 100 / 20
    assert false_alarms(draw, 2000, [100]) <= 1.5 * 50 / 20
    assert false_alarms(draw, 2000, [100], period=False) > 15


def test_a_period_that_sets_a_small_new_record_is_no_alarm(rng):
    def draw(n):  # most of a column sits at its lower bound, so a new low moves most rows
        sparse = rng.lognormal(0, 1.5, (n, 20)) * (rng.random((n, 20)) < 0.4)
        return sparse + rng.normal(0, 0.5, 20)

    assert false_alarms(draw, 2000, [100, 100], period=100) <= 1.5 * 100 / 20


def test_a_period_of_one_row_does_not_blunt_the_monitor(rng):
    table = pd.DataFrame({"day": np.arange(4800) // 400, "x": rng.standard_normal(4800)})
    with_stub = pd.concat([pd.DataFrame({"day": [-1, 12], "x": [2.0, -2.0]}), table])
    for reference in (table, with_stub):
        monitor = fs.Monitor(20, random_state=0).fit(reference, period="day")
        assert monitor.update({"x": rng.normal(0.7, 1, 400)}).alarm


def test_the_shift_of_the_mean_has_hotellings_tail(rng):
    reference, batch = rng.standard_normal((2000, 12)), rng.normal(0.08, 1, (400, 12))
    test = MeanShift.fit(WhitenedRows.of(reference))
    (z,) = test.z_scores(Windows.empty(13).extended(1, test.sums(batch), 400, 0, 10))
    squared = np.sum((batch.mean(axis=0) - reference.mean(axis=0)) ** 2) / (1 / 400 + 1 / 2000)
    assert z > 2
    assert z == pytest.approx(stats.norm.isf(stats.chi2.sf(squared, 12)), abs=0.15)


def is_the_pools(monitor):
    """Whether the strongest evidence is that of a fixed feature."""
    evidence = monitor._state.stream.evidence(monitor._state.reference)
    return evidence.logs.max(axis=0).argmax() < len(monitor._state.reference.pool)


def test_a_shift_spread_over_many_columns_is_found_in_one_batch(rng):
    monitor = fs.Monitor(random_state=0).fit(rng.standard_normal((4000, 60)))
    assert monitor.update(rng.normal(0.06, 1, (500, 60))).alarm
    assert not is_the_pools(monitor)


@pytest.mark.parametrize("stretch", [0.4, 1.5])
def test_the_particles_find_a_change_along_one_direction_of_many(rng, stretch):
    direction = np.ones(100) / 10

    def draw(n, stretch):
        x = rng.standard_normal((n, 100))
        return {"embedding": list(x + (stretch - 1) * np.outer(x @ direction, direction))}

    monitor = fs.Monitor(random_state=0).fit(draw(4000, 1))
    check = next(each for _ in range(15) if (each := monitor.update(draw(100, stretch))).alarm)
    assert not is_the_pools(monitor)
    assert check.culprits == ["embedding"]
