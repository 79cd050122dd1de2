"""How our widgets differ from napari's look. Greys are translucent, so that one style suits every theme."""

STYLE = """
QHeaderView { background: transparent }
QHeaderView::section { background: transparent; border: none; border-bottom: 1px solid #60808080;
                       padding: 3px 5px 3px 6px }
QTableView { border-radius: 3px; selection-background-color: transparent }
Gallery { background: #20808080 }
QTableView::item { padding: 0px 3px }
QTableView::item:selected { background: #483d9be9 }
QScrollBar { background: transparent; margin: 0px; padding: 0px }
QScrollBar:vertical { min-width: 12px; max-width: 12px; margin: 0px }
QScrollBar:horizontal { min-height: 12px; max-height: 12px; margin: 0px }
QScrollBar::handle { background: #80808080; border-radius: 3px; margin: 3px }
QScrollBar::handle:hover { background: #d0808080 }
QScrollBar::add-line:vertical, QScrollBar::sub-line:vertical { height: 0px }
QScrollBar::add-line:horizontal, QScrollBar::sub-line:horizontal { width: 0px }
QScrollBar::up-arrow:vertical, QScrollBar::down-arrow:vertical,
QScrollBar::left-arrow:horizontal, QScrollBar::right-arrow:horizontal { image: none; background: none }
QAbstractScrollArea::corner { background: transparent }
QPushButton { padding: 4px 8px; border-radius: 3px }
QPushButton:disabled { padding: 3px 7px }
QDialogButtonBox { dialogbuttonbox-buttons-have-icons: 0 }
QProgressBar::chunk { background: #903d9be9 }
"""
