import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from curator_batch.statistics import compute_lower_bound, compute_p_value

counts = st.integers(0, 300)


@given(counts, counts, counts, counts)
def test_p_value_equals_fishers_exact_test(hits, misses, other_hits, other_misses):
    expected = stats.fisher_exact([[hits, misses], [other_hits, other_misses]], alternative="greater").pvalue
    actual = compute_p_value(hits, hits + misses, other_hits, other_hits + other_misses)
    assert actual == pytest.approx(expected, rel=1e-6)


@given(st.integers(1, 300), counts)
def test_lower_bound_equals_wilsons_interval(hits, misses):
    interval = stats.binomtest(hits, hits + misses, alternative="greater").proportion_ci(0.95, "wilson")
    assert compute_lower_bound(hits, hits + misses) == pytest.approx(interval.low, abs=1e-3)
