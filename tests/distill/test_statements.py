import pytest

from curator_batch.distill.statements import normalize_statement


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Credits over 200 need a manager", "credits above 200 require a manager."),
        ("The staging cluster restarts every night", "Note: staging cluster restarts each night"),
        ("Don't forget to sign tags", "Make sure you sign tags"),
        ("Don't mock the database", "stop mocking the database"),
        ("Build with `make all`", "build with `make all`."),
        ("请求需要审批。", "请求需要审批"),
    ],
)
def test_rewordings_are_equal(first, second):
    assert normalize_statement(first) == normalize_statement(second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Credits over 200 need a manager", "Credits over 900 need a manager"),
        ("Credits > 200 need a manager", "Credits < 200 need a manager"),
        ("Credits need a manager", "Credits don't need a manager"),
        ("Credits can be split", "Credits must be split"),
        ("Credits can be split", "Credits cannot be split"),
        ("Prefer tabs over spaces", "Prefer spaces over tabs"),
        ("Use yarn instead of npm", "Use npm instead of yarn"),
        ("Use the legacy endpoint", "The legacy endpoint is deprecated"),
        ("Copy from staging", "Copy to staging"),
        ("Caching is on", "Caching is off"),
        ("Run `git branch -d`", "Run `git branch -D`"),
        ("Run git branch -d", "Run git branch -D"),
        ("要用 npm", "不要用 npm"),
        ("It is", "So be it"),
    ],
)
def test_different_meanings_differ(first, second):
    assert normalize_statement(first) != normalize_statement(second)
