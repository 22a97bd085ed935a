"""Fisher's exact test and the Wilson score interval."""

from math import sqrt
from typing import Any

SIGNIFICANCE_LEVEL = 0.05
_Z_SCORE = 1.645  # one-sided, at SIGNIFICANCE_LEVEL


def compute_p_value(hit_count: int, count: int, other_hit_count: int, other_count: int) -> float:
    """Return Fisher's one-sided p-value for `hit_count / count` exceeding `other_hit_count / other_count`."""
    import numpy as np
    from scipy.special import betaln  # scipy.stats takes a second to import

    def compute_log_binomial(n: int, k: Any) -> Any:
        return -np.log1p(n) - betaln(n - k + 1, k + 1)

    total_hit_count = hit_count + other_hit_count
    hits = np.arange(hit_count, min(count, total_hit_count) + 1)
    tail = compute_log_binomial(count, hits) + compute_log_binomial(other_count, total_hit_count - hits)
    return min(float(np.exp(tail - compute_log_binomial(count + other_count, total_hit_count)).sum()), 1.0)


def is_significant(p_value: float, hypothesis_count: int = 1) -> bool:
    """Return True if `p_value` is significant after Bonferroni's correction for `hypothesis_count` hypotheses."""
    return p_value * hypothesis_count <= SIGNIFICANCE_LEVEL


def compute_lower_bound(hit_count: float, count: int, z_score: float = _Z_SCORE) -> float:
    """Return the lower end of Wilson's interval for the proportion `hit_count / count`."""
    if not hit_count:
        return 0.0
    spread = z_score * sqrt(hit_count * (count - hit_count) / count + z_score**2 / 4)
    return (hit_count + z_score**2 / 2 - spread) / (count + z_score**2)
