"""Makes symbolic links where the system allows them."""

from contextlib import suppress

import pytest


def link(path, target):
    """Windows refuses most accounts a link, and Wine claims to make one but does not."""
    with suppress(OSError):
        path.symlink_to(target, target_is_directory=True)
    if not path.is_symlink():
        pytest.skip("no symbolic link can be made here")
