"""The tabs, in groups by what people come to do."""

from qtpy.QtCore import QSignalBlocker, Qt, Signal
from qtpy.QtWidgets import QHBoxLayout, QTabBar, QWidget

from workbench.gui.widgets.room import NARROW

# For each group, its tabs: the title of the panel, the word on its tab, and a tip.
# A panel is `panels/<title>.py:<Title>Panel`, which is imported and built when it is first shown.
GROUPS = {
    "Annotate": (
        ("Annotate", "Place", "Place and correct the points, image by image"),
        ("Review", "Review", "Look over many proposals at once"),
        ("Check", "Check", "Find mistakes, and measure how repeatable the points are"),
        ("Scheme", "Scheme", "Name, add and join the landmarks"),
    ),
    "Analyse": (
        ("Analyse", "Statistics", "Shape statistics, tests and figures"),
        ("Measure", "Measure", "Curves, lengths, angles, areas and the scale"),
    ),
    "Methods": (
        ("Train", "Train", "Train the model by another method"),
        ("Fit", "Fit", "Watch one fit, step by step"),
        ("Explore", "Explore", "The model's modes of shape and texture"),
        ("Compare", "Compare", "Cross-validate methods side by side"),
    ),
}
FIRST = "Annotate"
_GROUP_OF = {title: group for group, tabs in GROUPS.items() for title, _, _ in tabs}
_GROUP_STYLE = """
QTabBar { background: transparent; border: none }
QTabBar::tab { background: transparent; border: none; border-bottom: 3px solid transparent;
               font-weight: bold; font-size: 14px; padding: 4px 12px }
QTabBar::tab:selected { background: transparent; border-bottom: 3px solid #3d9be9 }
QTabBar::tab:hover:!selected { background: transparent; border-bottom: 3px solid #803d9be9 }
"""
_MEMBER_STYLE = """
QTabBar { background: transparent; border: none; padding: 0px }
QTabBar::tab { background: #28808080; border: none; border-radius: 3px; margin: 0px 1px; padding: 5px 6px }
QTabBar::tab:selected:enabled { background: #703d9be9 }
QTabBar::tab:hover:!selected { background: #50808080 }
"""


class Tabs(QWidget):
    """A bar of groups, and beside it a bar of the chosen group's tabs. Each group opens on the tab that it last had."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.groups = QTabBar(drawBase=False, expanding=False, focusPolicy=Qt.FocusPolicy.NoFocus)
        self.groups.setStyleSheet(_GROUP_STYLE)
        self.groups.setUsesScrollButtons(False)
        self.members = QTabBar(drawBase=False, expanding=True, focusPolicy=Qt.FocusPolicy.NoFocus)
        self.members.setStyleSheet(_MEMBER_STYLE)
        self.members.setFixedWidth(NARROW - 12)  # it then lies over the dock
        self.current = FIRST
        self._last: dict[str, str] = {}  # the tab that each group last showed
        for group in GROUPS:
            self.groups.addTab(group)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(16)
        layout.addWidget(self.groups)
        layout.addWidget(self.members)
        self.groups.currentChanged.connect(self._on_group)
        self.members.currentChanged.connect(lambda index: self.show_tab(self.members.tabData(index)))
        self.reset()

    def reset(self) -> None:
        """Go back to the first tab, and tell no one."""
        self._last = {}
        self._show(FIRST)

    def show_tab(self, title: str) -> None:
        """Choose the tab of a panel, in whichever group it is."""
        if title != self.current:
            self._show(title)
            self.changed.emit()

    def _on_group(self, index: int) -> None:
        group = list(GROUPS)[index]
        self.show_tab(self._last.get(group, GROUPS[group][0][0]))

    def _show(self, title: str) -> None:
        group = _GROUP_OF[title]
        titles = [each for each, _, _ in GROUPS[group]]
        self.current = self._last[group] = title
        with QSignalBlocker(self.groups), QSignalBlocker(self.members):
            self.groups.setCurrentIndex(list(GROUPS).index(group))
            if self.members.tabData(0) != titles[0]:
                while self.members.count():
                    self.members.removeTab(0)
                for each, word, tip in GROUPS[group]:
                    index = self.members.addTab(word)
                    self.members.setTabData(index, each)
                    self.members.setTabToolTip(index, tip)
            self.members.setCurrentIndex(titles.index(title))
