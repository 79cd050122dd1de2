"""What a command imports before it can begin."""

import subprocess
import sys

# Together they would add a quarter to the time that `fit` takes for one image.
UNNEEDED = [
    "cv2",
    "matplotlib",
    "pandas",
    "scipy.cluster",
    "scipy.interpolate",
    "scipy.optimize",
    "tifffile",
]


def test_fit_imports_nothing_that_only_other_work_needs():
    code = (
        "import sys, workbench.batch.fit_run, workbench.model.file.loading, workbench.registry;"
        "workbench.registry.installed();"
        f"print([name for name in {UNNEEDED} if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
