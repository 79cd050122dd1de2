"""Brightness and contrast. They change how images are shown, and never the pixels that a model sees."""

from typing import NamedTuple

import numpy as np
from qtpy.QtCore import QSignalBlocker, Qt, Signal
from qtpy.QtWidgets import QCheckBox, QHBoxLayout, QLabel, QPushButton, QSizePolicy, QSlider, QWidget

from workbench.evaluation.display import display_limits

_STEPS = 100  # of a slider, on each side of its middle
_SLIDER_WIDTH = 130  # screen pixels, at most
_MOST_STRETCH = 8  # times by which each slider can narrow or widen the range that is shown
_CLIPPED = 0.5  # per cent of the pixels that the automatic setting shows as black, and as many as white
_SAMPLED_SIDE = 200  # pixels along each side that are enough to find those


class Adjustment(NamedTuple):
    """How every image is shown. Each amount is from -1 to 1, and 0 changes nothing."""

    brightness: float = 0.0
    contrast: float = 0.0
    is_automatic: bool = False  # whether each image is first stretched over the range that it uses

    def limits(self, pixels: np.ndarray) -> tuple[float, float]:
        """The intensities that show as black and as white, in an image's own units."""
        black, white = _used_range(pixels) if self.is_automatic else display_limits(pixels)
        # Brightness is a gain, as a longer exposure would be, so black stays black.
        white = black + (white - black) / _MOST_STRETCH**self.brightness
        narrowing = (white - black) / 2 * (1 - _MOST_STRETCH**-self.contrast)
        return black + narrowing, white - narrowing


def _used_range(pixels: np.ndarray) -> tuple[float, float]:
    rows, columns = np.maximum(np.array(pixels.shape[:2]) // _SAMPLED_SIDE, 1)
    low, high = np.percentile(pixels[::rows, ::columns], (_CLIPPED, 100 - _CLIPPED)).tolist()
    return (low, high) if high > low else display_limits(pixels)


class ContrastBar(QWidget):
    """The strip under the image."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.brightness = self._slider()
        self.contrast = self._slider()
        self.automatic = QCheckBox("Auto", focusPolicy=Qt.FocusPolicy.TabFocus)
        self.automatic.setToolTip("Stretch each image over the range of brightness that it uses")
        self.automatic.toggled.connect(self.changed)
        reset = QPushButton("Reset", focusPolicy=Qt.FocusPolicy.TabFocus)
        reset.clicked.connect(self._reset)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(4, 4, 4, 0)
        layout.addStretch(1)
        for title, slider in (("Brightness", self.brightness), ("Contrast", self.contrast)):
            layout.addWidget(QLabel(title))
            layout.addWidget(slider, 100)
        layout.addWidget(self.automatic)
        layout.addWidget(reset)
        layout.addStretch(1)
        # The image may become narrower than this strip would like.
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def _slider(self) -> QSlider:
        slider = QSlider(
            Qt.Orientation.Horizontal, minimum=-_STEPS, maximum=_STEPS, maximumWidth=_SLIDER_WIDTH
        )
        slider.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        slider.valueChanged.connect(self.changed)
        return slider

    def _reset(self) -> None:
        with QSignalBlocker(self):
            self.brightness.setValue(0)
            self.contrast.setValue(0)
            self.automatic.setChecked(False)
        self.changed.emit()

    @property
    def adjustment(self) -> Adjustment:
        """What the controls say."""
        return Adjustment(
            self.brightness.value() / _STEPS, self.contrast.value() / _STEPS, self.automatic.isChecked()
        )
