"""Gives files to a user who is not the one running the tests, which only root can do."""

import os

import pytest

USER = (12_345, 23_456)


def require(is_met, reason):
    if not is_met:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def give_to_user(path):
    if os.name == "nt":
        pytest.skip("Windows has no such owners")
    try:
        for each in (path, *path.rglob("*")):
            os.lchown(each, *USER)
    except OSError as error:
        require(False, f"only the machine's root can give a file to another user: {error}")


def owner_of(path):
    return path.lstat().st_uid, path.lstat().st_gid
