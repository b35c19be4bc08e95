"""With this folder on PYTHONPATH, ctxleft's servers wait longer for their own work.

They give up within seconds so that Codex never waits, and a busy machine can take longer than that.
"""

import sys
from pathlib import Path
from unittest.mock import patch

if "statusline" in sys.orig_argv:
    from ctxleft.live import holding

    def note_and_wait(*arguments, wait=holding._wait):
        """A test can tell from this file in the project that a hold has begun."""
        Path("holding").touch()
        return wait(*arguments)

    patch.multiple(holding, WORKER_SECONDS=25, _wait=note_and_wait).start()
elif "app-server" in sys.orig_argv:
    patch.multiple("ctxleft.proxy.annotator", _MEASUREMENT_SECONDS=25, _READING_SECONDS=30).start()
elif "run" in sys.orig_argv:
    patch("ctxleft.local.server.PATIENCE_SECONDS", 20).start()
