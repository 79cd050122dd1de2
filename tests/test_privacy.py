"""Nothing reports home, whichever way the product is entered."""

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
