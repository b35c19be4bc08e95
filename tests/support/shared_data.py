"""Real sessions and captures. They hold others' text, so they lie beside the repository."""

import os

import pytest

from support.tools import REPOSITORY

SHARED_DATA = REPOSITORY.parent / "shared" / "data"


def shared_files(pattern):
    """Parameters for `parametrize`: each file that matches. Only CI is sure to have the data."""
    if not SHARED_DATA.is_dir() and not os.environ.get("CI"):
        return [pytest.param(None, marks=pytest.mark.skip(reason="../shared/data is absent"))]
    paths = sorted(SHARED_DATA.glob(pattern))
    assert paths, f"nothing in {SHARED_DATA} matches {pattern}"
    return [pytest.param(path, id=path.relative_to(SHARED_DATA).as_posix()) for path in paths]
