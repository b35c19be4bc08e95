"""Real sessions and captures. They hold others' text, so they lie beside the repository."""

import pytest

from support.tools import REPOSITORY

SHARED_DATA = REPOSITORY.parent / "shared" / "data"


def require_shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("../shared/data is absent")
    return SHARED_DATA


def shared_files(pattern):
    """Parameters for `parametrize`: each file that matches, or one skip where there is no data."""
    if not SHARED_DATA.is_dir():
        return [pytest.param(None, marks=pytest.mark.skip(reason="../shared/data is absent"))]
    paths = sorted(SHARED_DATA.glob(pattern))
    assert paths, f"nothing in {SHARED_DATA} matches {pattern}"
    return [pytest.param(path, id=path.relative_to(SHARED_DATA).as_posix()) for path in paths]
