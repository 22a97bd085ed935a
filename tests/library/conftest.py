import pytest

from curator_batch.review.storage.store import open_store
from tests.library.builders import Reviewer


@pytest.fixture
def reviewer(curator):
    with open_store(curator.settings) as store:
        yield Reviewer(store)


@pytest.fixture
def output_directory(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"
