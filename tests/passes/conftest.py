import pytest

from tests.passes.harness import Net


@pytest.fixture
def net():
    return Net()
