import pytest

from examples.management_summary import answer_questions
from tests.logs import call, mistaken_run, run


def test_the_pandas_example_reads_the_snapshot(curator):
    tokens = {"model": "claude-sonnet-4-5", "input_tokens": 30_000, "output_tokens": 0}
    curator.sweep(
        [*(mistaken_run(index, **tokens) for index in range(3)), run("bad", call("greet"), outcome="failure", **tokens)]
    )
    teams, models, weeks, causes, cards = answer_questions(str(curator.settings.home_paths.snapshot)).values()
    for summary in (teams, models, weeks):
        [row] = summary.itertuples()
        assert (row.runs, row.spend_usd, row.waste_share) == (4, pytest.approx(0.36), pytest.approx(0.5))
        assert (row.known_outcomes, row.failure_rate_of_known) == (1, 1)
    assert causes.values.tolist() == [[3, pytest.approx(0.18), True]]
    assert list(cards.index) == [curator.pending()[0]["title"]]
