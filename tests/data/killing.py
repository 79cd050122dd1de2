"""Kills a process while it edits a project, and checks what is left."""

import random
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from workbench.data.example import Example, Key
from workbench.data.history import Change
from workbench.data.image_set import ImageSet
from workbench.data.project import Project
from workbench.data.scheme import Scheme

KEYS = [Key(f"{number}.png") for number in range(20)]


def stage(key, number):
    return Example.placed(key, np.full((68, 2), number))


def edit_forever(path):
    """Each edit moves every example on by one, and is shown only once it has been applied."""
    project = Project(path)
    while True:
        number = int(project.examples[KEYS[0]].points[0, 0]) + 1
        project.apply(Change("Move", {key: (project.examples[key], stage(key, number)) for key in KEYS}))
        print(number, flush=True)


def kill_while_editing(folder, kills):
    """Returns how many edits were saved, and how many kills fell in the middle of a write."""
    path, moments = folder / "killed.aamproj", random.Random(0)
    Project.create(path, ImageSet(folder, Scheme.numbered(68), tuple(stage(key, 0) for key in KEYS))).close()
    mid_write = 0
    for _ in range(kills):
        with subprocess.Popen([sys.executable, "-P", __file__, path], stdout=subprocess.PIPE) as editor:
            first = editor.stdout.readline()
            time.sleep(moments.uniform(0, 0.05))
            editor.kill()
            shown = int((first + editor.stdout.read()).split()[-1])
        mid_write += Path(f"{path}-journal").exists()
        with closing(Project(path)) as project:
            assert list(project.examples) == KEYS
            [saved] = np.unique([example.points for example in project.examples.values()])
        assert saved in (shown, shown + 1)
    return int(saved), mid_write


if __name__ == "__main__":
    edit_forever(Path(sys.argv[1]))
