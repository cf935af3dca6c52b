"""Tests in a real browser. BOOK_SITE names a site other than _build/html."""

import pytest

from tools.browser import chromium, find_chromium


@pytest.fixture(scope="session")
def browser():
    try:
        find_chromium()
    except FileNotFoundError as error:
        pytest.exit(str(error), returncode=pytest.ExitCode.TESTS_FAILED)
    with chromium() as running:
        yield running
