"""Reading images."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from workbench.errors import WorkbenchError


def load_image(path: Path, frame: int = 0) -> np.ndarray:
    """One frame, upright, as (rows, columns) or (rows, columns, 3) of uint8, uint16 or float32."""
    try:
        with Image.open(path) as image:
            image.seek(frame)
            return np.asarray(ImageOps.exif_transpose(image))
    except OSError as error:
        raise WorkbenchError(f"{path.name} cannot be read as an image: {error}.") from error
