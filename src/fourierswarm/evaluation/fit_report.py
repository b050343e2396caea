"""A fitted model as HTML: how its leading columns bear on the prediction, and its calibration."""

import calendar
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.stats import binomtest
from sklearn.base import BaseEstimator, is_classifier

from fourierswarm.columns.labels import as_labels
from fourierswarm.core.bases import sample_rows
from fourierswarm.estimators.encoding.column_encoders import CategoryEncoder, NumberEncoder
from fourierswarm.evaluation import predictions
from fourierswarm.evaluation.predictions import LEVELS, Fit, Trial
from fourierswarm.render import html, plots

Card = tuple[str, str, str]  # a title, a caption and a picture

_GREY = "#999999"


def page(fit: Fit, model: BaseEstimator, trial: Trial, rng: np.random.Generator) -> str:
    """A whole page."""
    frame = trial.seen.frame
    rows = frame.iloc[sample_rows(len(frame), 100, rng)]  # that each curve averages over
    columns = 6  # two rows of plots
    effects = [
        card
        for name, share in predictions.leading_columns(fit)[:columns]
        for card in _effects(model, fit.target, frame[name], rows, f"{share:.0%} of the importance")
    ]
    body = html.fragment(
        Path(__file__).with_suffix(".html"),
        fit=fit,
        headline=predictions.headline(fit),
        scores=predictions.score_rows(fit),
        effects=effects,
        calibration=_calibration(trial, fit.target) if fit.n_held_out else [],
    )
    return html.page(f"Predicting {fit.target}", body)


def partial_dependence(
    model: BaseEstimator, rows: pd.DataFrame, name: Hashable, values: Sequence
) -> np.ndarray:
    """The predictions with column `name` set to each value: shape (values, rows, outputs)."""
    x = pd.concat([rows.drop(columns=name)] * len(values), ignore_index=True)
    x[name] = pd.concat([pd.Series(value, rows.index) for value in values], ignore_index=True)
    found = (model.predict_proba if is_classifier(model) else model.predict)(x[rows.columns])
    return found.reshape(len(values), len(rows), -1)


def _effects(
    model: BaseEstimator, target: str, column: pd.Series, rows: pd.DataFrame, caption: str
) -> Iterator[Card]:
    encoder = model.kernel_.encoder.columns[rows.columns.get_loc(column.name)]

    def card(title: str, values: Sequence, places: Sequence) -> Card:
        curves = partial_dependence(model, rows, column.name, values)
        return title, caption, _picture(partial(_draw_effect, model, target, places, curves))

    most_levels = 8  # of a category: more labels would not be legible
    if isinstance(encoder, CategoryEncoder):
        levels = encoder.levels[:most_levels]
        yield card(str(column.name), levels, [level or "(missing)" for level in levels])
    elif isinstance(encoder, NumberEncoder):
        values, numbers = _grid(column, encoder.spec.to_numbers(column))
        if encoder.spec.kind == "number":
            yield card(str(column.name), list(values), list(numbers))
        elif encoder.spec.kind == "boolean":
            yield card(str(column.name), list(values), list(as_labels(values)))
        elif encoder.spec.kind != "date":  # a label would show one person's time or duration
            yield card(f"{column.name}, in hours", list(values), list(numbers / 3600))
        else:
            own = rows[column.name]
            cycles = encoder.cycles if column.dtype.kind == "M" else ()
            if "day" in cycles:
                hours = [own + pd.to_timedelta(hour - own.dt.hour, "h") for hour in range(24)]
                yield card(f"{column.name}, by hour", hours, list(np.arange(24.0)))
            dates_at = list(values)
            if "week" in cycles:
                week = [own + pd.to_timedelta(day - own.dt.day_of_week, "D") for day in range(7)]
                yield card(f"{column.name}, by weekday", week, list(calendar.day_abbr))
                # The weekday and the hour stay each row's own, or they would hide the trend.
                weeks = [((value - own) / pd.Timedelta(weeks=1)).round() for value in values]
                dates_at = [own + pd.to_timedelta(7 * shift, "D") for shift in weeks]
            yield card(str(column.name), dates_at, list(numbers.astype("datetime64[s]")))


def _grid(column: pd.Series, numbers: np.ndarray) -> tuple[pd.Series, np.ndarray]:
    """The distinct cells at evenly spaced quantiles of its `numbers`, and their numbers."""
    order = numbers.argsort()[: np.count_nonzero(~np.isnan(numbers))]
    points = 24  # on a curve
    order = order[(np.linspace(0.01, 0.99, points) * len(order)).astype(int)]
    order = order[np.unique(numbers[order], return_index=True)[1]]
    return column.iloc[order], numbers[order]


def _draw_effect(
    model: BaseEstimator, target: str, places: Sequence, curves: np.ndarray, axes: Axes
) -> None:
    is_labelled = isinstance(places[0], str)
    at = np.arange(len(places)) if is_labelled else np.array(places)
    style = "o" if is_labelled else ".-"
    means = curves.mean(axis=1)
    classes = 4  # in one plot: more would not be legible
    if curves.shape[2] > 2:
        # In the classes' own order, so that a few classes keep their colours from plot to plot.
        for output in np.sort(np.argsort(-np.ptp(means, axis=0))[:classes]):
            axes.plot(at, means[:, output], style, label=f" {plots.label(model.classes_[output])}")
        axes.figure.legend(frameon=False, loc="outside upper center", ncols=2)
        axes.set_ylabel("probability")
    else:
        # Each row's own level is taken out, or the other columns' effects would fill the band.
        centred = curves[..., -1] - curves[..., -1].mean(axis=0) + means[:, -1].mean()
        centred = centred.clip(curves[..., -1].min(), curves[..., -1].max())
        band = axes.vlines if is_labelled else axes.fill_between
        band(at, *np.quantile(centred, [0.1, 0.9], axis=1), color=plots.COLOURS[0], alpha=0.2)
        axes.plot(at, means[:, -1], style, color=plots.COLOURS[0])
        name = plots.label(target)
        is_class = is_classifier(model)
        axes.set_ylabel(f"P({name} = {plots.label(model.classes_[1])})" if is_class else name)
    if is_labelled:
        axes.set_xticks(at, list(map(plots.label, places)), rotation=35, ha="right")
        axes.set_xlim(-0.5, len(at) - 0.5)
    elif at.dtype.kind == "f" and (at % 1 == 0).all():
        axes.locator_params("x", integer=True, nbins=6)
    elif at.dtype.kind == "M":
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(axes.xaxis.get_major_locator()))


def _calibration(trial: Trial, target: str) -> list[Card]:
    y, forecast = trial.held.y, trial.forecast
    if trial.classes is not None:
        is_binary = len(trial.classes) == 2
        named = np.ones(len(y), int) if is_binary else forecast.argmax(axis=1)
        stated, is_hit = forecast[np.arange(len(y)), named], y == trial.classes[named]
        bins = _bins(stated, 10)
        places, hits = [stated[b].mean() for b in bins], [is_hit[b] for b in bins]
        draw = partial(_draw_shares, places, hits, None, "stated probability")
        claim = (
            f"{target} is {plots.label(trial.classes[1])}" if is_binary else "the guess is right"
        )
        return [("Probabilities", f"How often {claim}.", _picture(draw))]
    guess, quantiles = forecast[:, 0], forecast[:, 1:]
    half = len(LEVELS) // 2
    covered = [(quantiles[:, k] <= y) & (y <= quantiles[:, -1 - k]) for k in range(half)]
    by_level = partial(_draw_shares, list(1 - 2 * LEVELS[:half]), covered, None, "stated coverage")
    bins = _bins(guess, 5)
    places, hits = [np.median(guess[b]) for b in bins], [covered[0][b] for b in bins]
    by_guess = partial(_draw_shares, places, hits, 0.9, f"predicted {plots.label(target)}")
    return [
        ("Intervals", "How often each holds the target.", _picture(by_level)),
        ("90% intervals", "From the lowest predictions to the highest.", _picture(by_guess)),
    ]


def _bins(values: np.ndarray, most: int) -> list[np.ndarray]:
    bin_rows = 30  # a share among fewer rows is mostly noise
    return np.array_split(values.argsort(), np.clip(len(values) // bin_rows, 1, most))


def _draw_shares(
    places: Sequence, hits: list[np.ndarray], aim: float | None, label: str, axes: Axes
) -> None:
    """The share of `hits` at each place, against a level `aim`, or else against the diagonal."""
    intervals = [binomtest(int(each.sum()), len(each)).proportion_ci() for each in hits]
    if aim is None:
        axes.plot([0, 1], [0, 1], color=_GREY)
    else:
        axes.axhline(aim, color=_GREY)
    axes.vlines(places, *np.transpose(intervals), color=plots.COLOURS[0], alpha=0.4)
    axes.plot(places, [each.mean() for each in hits], "o", color=plots.COLOURS[0], markersize=4)
    axes.set(xlabel=label, ylabel="observed share")


def _picture(draw: Callable[[Axes], None]) -> str:
    with plots.styled():
        figure = Figure(figsize=plots.SIZE, layout="constrained")
        axes = figure.subplots()
        axes.spines[["top", "right"]].set_visible(False)
        draw(axes)
        return plots.data_url(figure)
