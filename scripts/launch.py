"""Sets up `.venv` in the clone if need be, then runs the workbench or its tests. `run` and `run.cmd` call it.

It uses the standard library alone, and no syntax that an older Python would refuse before it can be told so.
"""

import os
import signal
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
ALL_TESTS = ["--quiet", "--numprocesses", "auto", "--maxprocesses", "4", "--dist", "worksteal"]


def install(extras: str) -> None:
    """Install the project with these extras, unless that was done since pyproject.toml last changed."""
    wanted = (ROOT / "pyproject.toml").read_bytes()
    stamp = ENVIRONMENT / f"installed-{extras}"
    if PYTHON.exists() and stamp.exists() and stamp.read_bytes() == wanted:
        return
    if sys.version_info < (3, 11):  # noqa: UP036 (this runs before anything has checked the version)
        sys.exit("Python 3.11 or later is needed; set PYTHON to one.")
    print(
        f"Installing the Python packages in {ENVIRONMENT}. The first time takes a few minutes.",
        file=sys.stderr,
    )
    if not any(ENVIRONMENT.glob("installed-*")) or not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    pip = [str(PYTHON), "-m", "pip", "install", "--quiet", "--editable", f"{ROOT}[{extras}]"]
    if subprocess.call(pip, stdout=sys.stderr):
        sys.exit("The packages could not be installed; pip gives the cause above.")
    stamp.write_bytes(wanted)


def hand_over(arguments: "list[str]") -> None:
    """Run the environment's Python with these arguments, and end with its status."""
    command = [str(PYTHON), *arguments]
    if os.name != "nt":
        os.execv(PYTHON, command)
    # Windows cannot replace a process: its `exec` returns to the prompt while the program still runs.
    # Ctrl-C reaches both processes. If this one heeded it, it would kill the other before that had tidied up.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.exit(subprocess.call(command))


def main(words: "list[str]") -> None:
    """`test` runs the tests, with any further words for pytest. All else is a command of the workbench."""
    if words[:1] == ["test"]:
        install("dev")
        os.chdir(ROOT)
        hand_over(["-m", "pytest", *(words[1:] or ALL_TESTS)])
    else:
        install("video,dicom")
        # -P keeps the working folder, which may be someone's data, off the path of imports.
        hand_over(["-P", "-m", "workbench", *words])


if __name__ == "__main__":
    main(sys.argv[1:])
