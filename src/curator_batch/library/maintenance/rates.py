"""Compares a rate before an export with the rate after it, allowing for regression to the mean.

A lesson is selected because its error was frequent, so the rate before is biased upwards. A decrease must therefore
hold at 99% from the observed rate, and at 95% from that rate shrunk towards the scope's other error rates (the
empirical Bayes before-after method, with the prior fitted by maximum likelihood on a grid).
"""

from collections.abc import Mapping
from math import hypot
from typing import Literal, NamedTuple

from curator_batch.statistics import compute_lower_bound

Verdict = Literal["helped", "no clear change", "worse", "too few runs"]

Z_99, Z_95 = 2.576, 1.96
MIN_OCCURRENCES = 20  # in each period; with fewer, the interval spans most of the scale
GRID_POINTS = 120
EM_ITERATIONS = 100


class Rate(NamedTuple):
    """A proportion of occurrences. Each occurrence adds the fraction of its runs with the event to `event_count`."""

    event_count: float
    occurrence_count: int

    @property
    def value(self) -> float:
        return self.event_count / self.occurrence_count if self.occurrence_count else 0.0

    def compute_interval(self, z: float) -> tuple[float, float]:
        """Return the Wilson score interval of this rate for the standard score `z`."""
        events, total = self
        return compute_lower_bound(events, total, z), 1 - compute_lower_bound(total - events, total, z)


class Comparison(NamedTuple):
    verdict: Verdict
    low: float | None = None  # bounds on after minus before
    high: float | None = None


def compare_rates(before: Rate, after: Rate, other_rates: Mapping[Rate, int]) -> Comparison:
    """Return the verdict and the confidence interval for `after` minus `before`.

    `other_rates` maps each rate to the number of other errors in the scope that have it, and is used as the prior.
    """
    if min(before.occurrence_count, after.occurrence_count) < MIN_OCCURRENCES:
        return Comparison("too few runs")
    low, high = _compute_difference_interval(before, after, Z_99)
    high = max(high, _compute_difference_interval(_shrink_rate(before, other_rates), after, Z_95)[1])
    return Comparison("helped" if high < 0 else "worse" if low > 0 else "no clear change", low, high)


def _compute_difference_interval(before: Rate, after: Rate, z: float) -> tuple[float, float]:
    """Return Newcombe's confidence interval for `after` minus `before`, at the standard score `z`."""
    (before_low, before_high), (after_low, after_high) = before.compute_interval(z), after.compute_interval(z)
    change = after.value - before.value
    return (
        change - hypot(after.value - after_low, before_high - before.value),
        change + hypot(after_high - after.value, before.value - before_low),
    )


def _shrink_rate(rate: Rate, other_rates: Mapping[Rate, int]) -> Rate:
    if not other_rates:
        return rate
    import numpy as np

    observed = Rate(round(rate.event_count), rate.occurrence_count)
    counts = {observed: 1, **other_rates}
    event_count, occurrence_count = np.array(list(counts), dtype=float).T
    weights = np.array(list(counts.values())) / sum(counts.values())
    # Uniform on the variance-stabilizing scale; it includes the observed rate, so that a single rate is not moved.
    grid = np.append(np.sin(np.linspace(0, np.pi / 2, GRID_POINTS)) ** 2, observed.value).clip(1e-9, 1 - 1e-9)
    log_likelihood = np.outer(event_count, np.log(grid)) + np.outer(occurrence_count - event_count, np.log1p(-grid))
    likelihood = np.exp(log_likelihood - log_likelihood.max(axis=1, keepdims=True))
    prior = np.full(len(grid), 1 / len(grid))
    for _ in range(EM_ITERATIONS):
        prior *= (weights / (likelihood @ prior)) @ likelihood
    posterior = likelihood[0] * prior
    shrunk_count = float(posterior @ grid / posterior.sum()) * rate.occurrence_count
    return Rate(min(rate.event_count, shrunk_count), rate.occurrence_count)
