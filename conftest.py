"""Settings that doctests and nbval share."""

from typing import Any

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def _numpy_in_doctests(doctest_namespace: dict[str, Any]) -> None:
    doctest_namespace["np"] = np


def pytest_collectstart(collector: Any) -> None:
    # Stored notebooks keep plain text only, so there is no HTML to compare.
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += ("text/html", "image/svg+xml")
