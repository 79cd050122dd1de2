"""Drives the window with real mouse and key events."""

import time

import numpy as np
from qtpy.QtCore import QEvent, QMimeData, QPoint, QPointF, Qt, QTimer, QUrl
from qtpy.QtGui import QDragEnterEvent, QDropEvent, QKeySequence, QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QAbstractButton, QApplication, QComboBox, QMessageBox, QPushButton

from workbench.gui.app.application import add_workbench
from workbench.gui.app.tabs import GROUPS
from workbench.gui.widgets.controls import Question
from workbench.gui.widgets.gallery import Gallery

LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


class User:
    def __init__(self, viewer, source, size=(1366, 768), model=None):
        self.viewer, self.window = viewer, viewer.window._qt_window
        self.canvas = viewer.window._qt_viewer.canvas.native
        self.window.resize(*size)
        self.workbench = add_workbench(viewer)
        self.open(source, model)

    def open(self, source, model=None):
        self.workbench.files.open(source)
        if model:
            self.workbench.workspace.learner.use(model)
        self.window.activateWindow()
        self.wait()

    @property
    def session(self):
        return self.workbench.workspace.session

    @property
    def message(self):
        return self.workbench.message.value

    @property
    def written(self):
        """The names and captions on the image."""
        return [each.text for each in self.workbench.canvas.layers.lettering.labels]

    def wait(self, seconds=600):
        """Until the background work is done, and the window has caught up."""
        deadline, workspace = time.monotonic() + seconds, self.workbench.workspace
        self.pause(0.08)
        slow = [*self.workbench.findChildren(Gallery), *filter(None, [self.workbench.panels.get("Analyse")])]
        while workspace and (workspace.jobs.running or any(each.busy for each in slow)):
            assert time.monotonic() < deadline
            self.pause(0.03)
        self.pause(0.03)

    def pause(self, seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            QApplication.processEvents()
            time.sleep(0.005)  # QTest.qWait would keep the GIL from the background work

    def on_screen(self, point):
        camera = self.viewer.scene.camera
        down, across = (
            np.array(point) * self.workbench.canvas.layers.pixel - camera.center[-2:]
        ) * camera.zoom
        return QPoint(round(self.canvas.width() / 2 + across), round(self.canvas.height() / 2 + down))

    def click(self, point, keys=PLAIN):
        QTest.mouseClick(self.canvas, LEFT, keys, self.on_screen(point))

    def drag(self, start, end, keys=PLAIN):
        self.stroke(np.linspace(start, end, 4), keys)

    def stroke(self, points, keys=PLAIN, each=lambda point: None):
        QTest.mousePress(self.canvas, LEFT, keys, self.on_screen(points[0]))
        for point in points[1:]:
            place = self.on_screen(point)
            move = QMouseEvent(
                QEvent.Type.MouseMove,
                QPointF(place),
                QPointF(self.canvas.mapToGlobal(place)),
                Qt.MouseButton.NoButton,
                LEFT,
                keys,
            )
            QApplication.sendEvent(self.canvas, move)
            self.pause(0.02)
            each(point)
        QTest.mouseRelease(self.canvas, LEFT, keys, self.on_screen(points[-1]))

    def activate(self, window):
        """Until the display has given it the keyboard. Qt's own wait takes a dialog for active when its parent is."""
        deadline = time.monotonic() + 10
        window.activateWindow()
        while QApplication.activeWindow() is not window:
            assert time.monotonic() < deadline
            self.pause(0.02)
            window.activateWindow()

    def key(self, keys):
        self.activate(self.window)
        self.canvas.setFocus()
        QApplication.processEvents()
        QTest.keySequence(self.canvas, QKeySequence(keys))

    def type(self, keys):
        """To whatever has the keyboard."""
        QTest.keySequence(QApplication.focusWidget(), QKeySequence(keys))

    def drop(self, path):
        mime = QMimeData()
        mime.setUrls([QUrl.fromLocalFile(str(path))])
        for event in (QDragEnterEvent, QDropEvent):
            dropped = event(QPoint(9, 9), Qt.DropAction.CopyAction, mime, LEFT, PLAIN)
            QApplication.sendEvent(self.viewer.window._qt_viewer, dropped)
        self.pause(0.05)

    def will_answer(self, title):
        """Press this button of the next question. Returns a list that then holds the question."""
        asked = []

        def answer():
            box = QApplication.activeModalWidget()
            if isinstance(box, QMessageBox):
                timer.stop()
                asked.append(box.text())
                self.press(title, box)

        timer = QTimer(self.window, interval=20, timeout=answer)
        timer.start()
        return asked

    def answer(self, **values):
        """Fill in the dialog that is open, and press OK. Returns why that was refused, if it was."""
        QApplication.processEvents()
        [dialog] = [each for each in self.window.findChildren(Question) if each.isVisible()]
        self.activate(dialog)  # or the image's own keys would take the arrows
        for name, value in values.items():
            box = dialog.form[name].native
            if isinstance(box, QComboBox):
                self.choose(box, value)
            elif isinstance(box, QAbstractButton):
                if box.isChecked() != value:
                    self.press(box.text(), dialog)
            else:
                box.selectAll()
                QTest.keyClicks(box, str(value))
                QTest.keyClick(box, Qt.Key.Key_Tab)
        self.press("OK", dialog)
        refusal = dialog.refusal.value if dialog.isVisible() else ""
        self.pause(0.05)
        return refusal

    def tab(self, title):
        """Click the group of a panel, and then its tab."""
        tabs = self.workbench.tabs
        for number, members in enumerate(GROUPS.values()):
            titles = [each[0] for each in members]
            if title in titles:
                QTest.mouseClick(tabs.groups, LEFT, PLAIN, tabs.groups.tabRect(number).center())
                QTest.mouseClick(
                    tabs.members, LEFT, PLAIN, tabs.members.tabRect(titles.index(title)).center()
                )
        self.wait()
        return self.workbench.panels[title]

    def button(self, title, within=None):
        [found] = [
            each
            for each in (within or self.window).findChildren(QAbstractButton)
            if each.text() == title and each.isVisible()
        ]
        return found

    def press(self, title, within=None):
        found = self.button(title, within)
        QTest.mouseClick(found, LEFT, PLAIN, QPoint(12, found.height() // 2))

    def pick(self, title, item):
        """From one of the window's menus or submenus, or from the menu under a button."""
        buttons = [each for each in self.window.findChildren(QPushButton) if each.isVisible()]
        entries = [*self.window.menuBar().actions(), *self.viewer.window.file_menu.actions(), *buttons]
        [menu] = [each.menu() for each in entries if each.text().replace("&", "") == title and each.menu()]
        [action] = [each for each in menu.actions() if each.text() == item]
        menu.popup(self.window.pos())
        QTest.mouseClick(menu, LEFT, PLAIN, menu.actionGeometry(action).center())

    def choose(self, box, title):
        box = getattr(box, "native", box)
        box.setFocus()
        steps = box.findText(title) - box.currentIndex()
        for _ in range(abs(steps)):
            QTest.keyClick(box, Qt.Key.Key_Down if steps > 0 else Qt.Key.Key_Up)
        assert box.currentText() == title, self.message

    def click_row(self, table, index, keys=PLAIN, column=0):
        QTest.mouseClick(
            table.viewport(), LEFT, keys, table.visualRect(table.model().index(index, column)).center()
        )

    def click_plot(self, plot, x, y):
        """At data coordinates of the first axes."""
        plot.draw()
        across, up = plot.figure.axes[0].transData.transform((x, y))
        QTest.mouseClick(plot, LEFT, PLAIN, QPoint(round(across), plot.height() - round(up)))

    def screenshot(self, path):
        self.pause(0.35)
        QApplication.primaryScreen().grabWindow(self.window.winId()).save(str(path))
