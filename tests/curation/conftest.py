import pytest

from tests.curation.scenario import Exchange


@pytest.fixture
def exchange(curator):
    return Exchange(curator)
