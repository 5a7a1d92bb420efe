"""A case of a test that only `make test-slow` runs."""

import pytest


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)
