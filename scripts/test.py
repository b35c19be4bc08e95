"""Run the tests from a clone: python scripts/test.py [pytest arguments]"""

import os
import shutil
import subprocess
import sys

from environment import PYTHON, ROOT, hand_over, prepare


def loopback_only():
    """A command prefix that cuts off the network, where Linux lets us make a namespace."""
    if shutil.which("unshare"):
        # Debian keeps /usr/sbin off an ordinary user's PATH.
        then_run = ["sh", "-c", 'PATH="$PATH:/usr/sbin" ip link set lo up && exec "$@"', "sh"]
        for options in (["--net"], ["--net", "--map-root-user"]):
            prefix = ["unshare", *options, *then_run]
            if subprocess.run([*prefix, "true"], capture_output=True).returncode == 0:
                return prefix
    print("No network namespace can be made here: the tests run without one.", file=sys.stderr)
    return []


prepare("test")
os.chdir(ROOT)
# Hundreds of tests start ctxleft, and without bytecode each would compile it anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# Many tests wait for another program, so one more worker than there are cores keeps them busy.
in_parallel = [f"--numprocesses={(os.cpu_count() or 1) + 1}", "--dist=worksteal"]
hand_over(*loopback_only(), PYTHON, "-m", "pytest", *(sys.argv[1:] or in_parallel))
