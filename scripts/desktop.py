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
        """Returns once its document, if it has one, is on show, with the focus on the window."""
        title = (
            ". Tensorloom$"
            if "--example" in arguments or any(isinstance(each, Path) for each in arguments)
            else "^Tensorloom$"
        )
        editor = subprocess.Popen([PROGRAMS / "tensorloom", *arguments], env=self.environment, cwd=self.home)
        window = self.run("timeout", "60", "xdotool", "search", "--sync", "--onlyvisible", "--name", title)
        self.run("xdotool", "windowfocus", "--sync", window.split()[0])
        return editor

    def press(self, *keys: str) -> None:
        self.run("xdotool", "key", *keys)

    def enter(self, words: str) -> None:
        time.sleep(0.15)  # for the field to take the focus
        self.run("xdotool", "type", words)
        self.press("Return")

    def command(self, name: str) -> None:
        self.press("ctrl+k")
        self.enter(name)

    def find(self, query: str) -> None:
        self.press("ctrl+f")
        self.enter(query)

    def wait_until_still(self) -> None:
        """Until two looks at the screen differ by no more than a blinking cursor."""
        most_changed_bytes = 300
        before = b""
        for _ in range(200):
            time.sleep(0.6)
            now = subprocess.check_output(["import", "-window", "root", "-depth", "8", "gray:-"], env=self.environment)
            if before and sum(old != new for old, new in zip(before, now, strict=True)) <= most_changed_bytes:
                return
            before = now
        raise TimeoutError("The window does not come to rest.")


@contextmanager
def new_desktop(width: int = 1366, height: int = 768) -> Iterator[Desktop]:
    command = ["Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", f"{width}x{height}x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, tempfile.TemporaryDirectory() as home:
        try:
            assert server.stdout
            yield Desktop(":" + server.stdout.readline().strip(), Path(home))
        finally:
            server.terminate()
