"""Compiling the kernels on a new machine, before anyone waits for them.

numba compiles a kernel when it is first called, and keeps the result on disk. So the window starts a second
process, which rehearses a training and some fits while the user annotates a first image. A thread would not
do: compiling holds the GIL, and the window would stutter.
"""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

import numba

from workbench.geometry import sampling

SETTING = "AAM_WORKBENCH_COMPILE_AHEAD"
_NICENESS = 10  # the window's own start comes first


def stamp() -> Path:
    """The file, beside the compiled kernels, that says that this installation has rehearsed since it changed."""
    installed = max(each.stat().st_mtime_ns for each in Path(__file__).parent.rglob("*.py"))
    name = f"rehearsed-{sys.implementation.cache_tag}-{numba.__version__}-{installed}"
    return Path(sampling.standardise.stats.cache_path) / name


@cache
def compile_ahead() -> subprocess.Popen[bytes] | None:
    """Start the rehearsal and return at once, unless it has been done or the setting is 0.

    It ends by itself within seconds. Should it fail, each kernel is compiled when it is needed.
    """
    if os.environ.get(SETTING) == "0" or stamp().exists():
        return None
    # -P keeps the working folder, which may be someone's data, off the path of imports.
    command = [sys.executable, "-P", "-m", __name__]
    quiet = subprocess.DEVNULL
    try:
        process = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)
    except OSError:
        return None
    threading.Thread(target=process.wait, daemon=True).start()
    return process


def main() -> None:
    """Rehearse, at a low priority, and leave the stamp."""
    import psutil

    with suppress(psutil.Error):
        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS if psutil.WINDOWS else _NICENESS)

    from workbench.testing.rehearsal import rehearse

    rehearse()
    for earlier in stamp().parent.glob("rehearsed-*"):
        earlier.unlink(missing_ok=True)
    stamp().touch()


if __name__ == "__main__":
    main()
