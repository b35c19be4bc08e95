"""Runs a user's Python program, such as an example from the manual, in a process of its own."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from support.tools import REPOSITORY


def python_examples(page):
    text = (REPOSITORY / "docs" / page).read_text(encoding="utf-8")
    return re.findall(r"```python\n(.*?)```", text, re.S)


def run_python(program, *arguments, **options):
    """What the program prints. It is saved as a script, since spawning runs only those again."""
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "program.py")
        script.write_text(program, encoding="utf-8")
        command = [sys.executable, script, *arguments]
        result = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout + result.stderr
    return result.stdout
