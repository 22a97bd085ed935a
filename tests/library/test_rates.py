"""Seeded simulation of the verdict, with 200 independent runs on each side."""

from collections import Counter

import numpy as np
import pytest

from curator_batch.library.maintenance.rates import Rate, compare_rates

RUN_COUNT = 200


def simulate_verdicts(true_rates, factor, case_count, *, pick_most_frequent):
    """Return the share of each verdict, when approval multiplies the rate of one of a scope's errors by `factor`."""
    random, counts = np.random.default_rng(7), Counter()
    for _ in range(case_count):
        before = random.binomial(RUN_COUNT, true_rates).tolist()
        index = before.index(max(before)) if pick_most_frequent else 0
        after = Rate(int(random.binomial(RUN_COUNT, true_rates[index] * factor)), RUN_COUNT)
        other_rates = Counter(Rate(count, RUN_COUNT) for count in before if count)
        counts[compare_rates(Rate(before[index], RUN_COUNT), after, other_rates).verdict] += 1
    return Counter({verdict: count / case_count for verdict, count in counts.items()})


@pytest.mark.parametrize("true_rates", [[0.3] * 5, [0.3] * 300, [0.04] * 100, np.linspace(0.01, 0.3, 60)])
def test_regression_to_the_mean_rarely_gives_helped(true_rates):
    shares = simulate_verdicts(true_rates, 1, 300, pick_most_frequent=True)
    assert shares["helped"] <= 0.05 and shares["worse"] <= 0.01


@pytest.mark.parametrize("others", [[], [0.03] * 40, [0.3] * 20])
def test_a_halved_rate_is_found(others):
    assert simulate_verdicts([0.3, *others], 0.5, 400, pick_most_frequent=False)["helped"] >= 0.8


def test_small_worse_and_equal_samples_get_their_verdicts():
    assert compare_rates(Rate(19, 19), Rate(0, 500), {}).verdict == "too few runs"
    assert compare_rates(Rate(20, 200), Rate(70, 200), {}).verdict == "worse"
    assert compare_rates(Rate(0, 200), Rate(0, 200), {}).verdict == "no clear change"
