"""The first training on a new machine, where no kernel is compiled yet."""

import json
import os
import subprocess
import sys

from tests.benchmarks.aims import TIMED, Measured, hold
from workbench.compiling import SETTING

# Prints the CPU seconds of a first proposal from one leaf, and the kernels that were compiled for it.
FIRST_PROPOSAL = """
import json, time, workbench, workbench_samples
from numba.core import event
leaves = workbench.open_set(workbench_samples.folder("leaves"))
recipe = workbench.Recipe.preset("{preset}")
began = time.process_time()
with event.install_recorder("numba:compile") as recorder:
    workbench.train(leaves.subset(leaves.examples[:1]), recipe).fit(leaves.pixels(leaves[1]))
names = sorted({{each.data["dispatcher"].py_func.__qualname__ for _, each in recorder.buffer}})
print(json.dumps([time.process_time() - began, names]))
"""
# Prints the wall seconds that the caller is held up, and the CPU seconds of the other process.
AHEAD = """
import json, os, time
from tests.benchmarks.aims import TIMED, Measured, hold
from workbench.compiling import compile_ahead
began = time.perf_counter()
process = compile_ahead()
held = time.perf_counter() - began
assert process is None or process.wait() == 0
print(json.dumps([held, os.times().children_user + os.times().children_system]))
"""


def run(program, cache):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), SETTING: "1"}
    return json.loads(subprocess.check_output([sys.executable, "-c", program], env=environment))


def test_a_first_proposal_compiles_nothing(tmp_path):
    cold, compiled = run(FIRST_PROPOSAL.format(preset="light"), tmp_path / "cold")
    assert compiled
    held, rehearsal = run(AHEAD, tmp_path / "ahead")
    print(
        f"\nwith nothing compiled {cold:.1f} s; rehearsal {rehearsal:.1f} s, started in {1000 * held:.0f} ms",
        end="",
    )
    seconds = {}
    for preset in ("light", "default", "paper"):
        seconds[preset], compiled = run(FIRST_PROPOSAL.format(preset=preset), tmp_path / "ahead")
        print(f"; {preset} after it {seconds[preset]:.1f} s", end="")
        assert not compiled
    assert run(AHEAD, tmp_path / "ahead")[1] < 0.1  # it is done once
    hold(Measured("seconds to a first proposal", seconds["light"], 2, 1.6, TIMED))
