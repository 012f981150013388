"""These tests run in `make test-torch`. They take torch as a fixture, so that it may be absent."""

import pytest


@pytest.fixture(scope="session")
def torch():
    return pytest.importorskip("torch")
