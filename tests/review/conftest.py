import pytest

from curator_batch.review.storage.store import open_store


@pytest.fixture(params=["sqlite", "postgresql"])
def settings(request, curator, monkeypatch):
    if request.param == "postgresql":
        monkeypatch.setenv("CURATOR_REVIEW_URL", request.getfixturevalue("postgres_url"))
    return curator.settings


@pytest.fixture
def store(settings):
    with open_store(settings) as store:
        yield store
