"""Nothing reports home, whichever way the product is entered; and it runs where little can be written."""

import os
import subprocess
import sys

import pytest

# What a script, a worker process or a Dask worker, and the hook of a plugin each import first.
WAYS_IN = ["workbench", "workbench.batch.workers", "workbench_builtins.encoders.dinov2"]


@pytest.mark.parametrize("module", WAYS_IN)
def test_onnx_runtime_keeps_no_device_id_and_queues_no_event(tmp_path, module):
    # This process has set the variables already, so the child must not inherit them.
    kept = {name: os.environ[name] for name in ("PATH", "PYTHONPATH", "SYSTEMROOT") if name in os.environ}
    home = dict.fromkeys(("HOME", "USERPROFILE", "LOCALAPPDATA"), str(tmp_path))
    # The assertion comes first, so that a failing test sends nothing either.
    program = f"""
import os, {module}, sys
assert "onnxruntime" not in sys.modules and os.environ["ORT_DISABLE_TELEMETRY"] == "1"
import onnxruntime, huggingface_hub.constants
assert huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY
"""
    subprocess.run([sys.executable, "-c", program], env=kept | home, check=True)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_kernels_get_a_private_folder_where_the_installation_and_the_home_are_read_only(tmp_path):
    program = """
import os, numba
os.access = lambda *_: False
import workbench
assert os.path.isdir(os.path.dirname(numba.config.CACHE_DIR))
print(numba.config.CACHE_DIR)
"""
    settings = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    settings |= dict.fromkeys(("TMPDIR", "TEMP"), str(tmp_path))
    folder = subprocess.check_output([sys.executable, "-c", program], env=settings, text=True)
    assert folder.startswith(str(tmp_path))
    assert list(tmp_path.iterdir()) == []
