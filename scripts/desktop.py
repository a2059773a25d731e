"""Drives the real editor on a display of its own. Needs Xvfb, xdotool and, for pictures, ImageMagick."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PROGRAMS = Path(__file__).resolve().parent.parent / "build/release/bin"


class Desktop:
    """A display and a home folder that nothing else uses."""

    def __init__(self, display: str, home: Path) -> None:
        self.home = home
        folders = {f"XDG_{kind}_HOME": str(home / kind.lower()) for kind in ("CONFIG", "STATE")}
        self.environment = os.environ | folders | {"DISPLAY": display, "QT_QPA_PLATFORM": "xcb"}

    def run(self, *command: str | Path) -> str:
        done = subprocess.run(command, env=self.environment, cwd=self.home, check=True, stdout=subprocess.PIPE)
        return done.stdout.decode()

    def start_editor(self, *arguments: str | Path) -> subprocess.Popen[bytes]:
        """Returns once a document is on show, with the focus on its window."""
        editor = subprocess.Popen([PROGRAMS / "tensorloom", *arguments], env=self.environment, cwd=self.home)
        window = self.run("timeout", "60", "xdotool", "search", "--sync", "--onlyvisible", "--name", ". Tensorloom$")
        self.run("xdotool", "windowfocus", "--sync", window.split()[0])
        return editor

    def press(self, *keys: str) -> None:
        self.run("xdotool", "key", *keys)

    def enter(self, words: str) -> None:
        time.sleep(0.15)  # for the field to take the focus
        self.run("xdotool", "type", words)
        self.press("Return")

    def click(self, x: int, y: int) -> None:
        self.run("xdotool", "mousemove", str(x), str(y), "click", "1")


@contextmanager
def new_desktop(width: int = 1600, height: int = 960) -> Iterator[Desktop]:
    command = ["Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", f"{width}x{height}x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, tempfile.TemporaryDirectory() as home:
        try:
            assert server.stdout
            yield Desktop(":" + server.stdout.readline().strip(), Path(home))
        finally:
            server.terminate()
