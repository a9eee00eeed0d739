"""The checkout's own virtual environment, `.venv`, made on first use."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FOLDER = ROOT / ".venv"
PYTHON = FOLDER / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def run_module(module, arguments, *, extra=None):
    """Install the project if need be, run a module in its environment, and exit with that status."""
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("shopfloor needs Python 3.10 or later. Run this with a newer Python.")
    try:
        install(extra)
        sys.exit(subprocess.call([PYTHON, "-m", module, *arguments]))
    except KeyboardInterrupt:
        sys.exit(130)


def install(extra):
    stamp = FOLDER / f"installed-{extra or 'base'}"
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing shopfloor into {FOLDER}", file=sys.stderr)
    create = [] if PYTHON.exists() else [[sys.executable, "-m", "venv", FOLDER]]
    for command in [*create, [PYTHON, "-m", "pip", "install", "-q", "-e", f".[{extra}]" if extra else "."]]:
        if subprocess.call(command, cwd=ROOT, stdout=sys.stderr):
            sys.exit(f"The set-up failed, for the reason above. Fix that, delete {FOLDER} and run this again.")
    stamp.write_text(wanted)
