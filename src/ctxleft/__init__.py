"""ctxleft tells how much of the context window a Codex session has left, and what fills it.

The names here are the library; every submodule is private. They load when one is first used, so
that importing the package costs nothing.
"""

from importlib import import_module

from ctxleft.version import __version__ as __version__

TYPE_CHECKING = False  # Importing `typing` would add a third to the time of `status`.
if TYPE_CHECKING:
    from ctxleft.library import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        # Debuggers and notebooks ask every module for special names that it may not have.
        if name == "__all__" or not name.startswith("_"):
            library = import_module("ctxleft.library")
            if name == "__all__" or name in library.__all__:
                return getattr(library, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return list(import_module("ctxleft.library").__all__)
