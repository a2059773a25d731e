"""Makes the manual's pictures again, by driving the real editor. Give names to make only those."""

import sys
from collections.abc import Callable
from pathlib import Path

from desktop import Desktop, new_desktop

IMAGES = Path(__file__).resolve().parent.parent / "docs/images"

# A step is keys such as "ctrl+k", "> Command", "? search" or "= words to type". Each waits for the one before.
PICTURES = {
    "editor": (
        "transformer_block",
        "dark",
        [
            "? layer:transformer",
            "ctrl+Delete",
            "? layer:embedding",
            "shift+Return",
            "= transformer block x30",
            "shift+Return",
            "= dense 1000",
            "ctrl+backslash",
            "? layer:attention 17",
        ],
    ),
    "first-graph": (
        "",
        "light",
        [
            "ctrl+n",
            "Tab",
            "= input",
            "shift+Return",
            "= flatten",
            "shift+Return",
            "= dense 32",
            "shift+Return",
            "= relu",
            "shift+Return",
            "= dense 10",
            "o",
            "Home",
        ],
    ),
    "compare": ("transformer_block", "dark", ["? type:Gelu", "r", "= relu", "ctrl+d"]),
    "ipu": ("lesson_ipu", "dark", ["> IPU Remedies"]),
    "profile": ("residual_cnn", "dark", ["ctrl+F5"]),
    "shrink": ("mlp", "dark", ["F6", "> Shrink as Set"]),
    "training": ("mlp", "light", ["F6", "? relu1", "r", "= sigmoid", "Escape", "F6"]),
    "data": ("mlp", "dark", ["ctrl+4"]),
    "lesson": ("lesson_backpropagation", "light", ["F12", *["ctrl+Next"] * 3, *["F10"] * 8]),
}
# A second window opens in the screen's corner, and is smaller than the first.
CROPS = {"compare": ["-crop", "1342x728+0+0", "+repage"]}


def take_step(desktop: Desktop, step: str) -> None:
    kinds: dict[str, Callable[[str], None]] = {"> ": desktop.command, "? ": desktop.find, "= ": desktop.enter}
    if step[:2] in kinds:
        kinds[step[:2]](step[2:])
    else:
        desktop.press(step)
    desktop.wait_until_still()


def make_picture(name: str) -> None:
    example, theme, steps = PICTURES[name]
    with new_desktop() as desktop:
        editor = desktop.start_editor("--theme", theme, *(["--example", example] if example else []))
        try:
            desktop.wait_until_still()
            for step in steps:
                take_step(desktop, step)
            desktop.run("import", "-window", "root", *CROPS.get(name, []), "-strip", IMAGES / f"{name}.png")
        finally:
            editor.kill()
            editor.wait()


if __name__ == "__main__":
    for wanted in sys.argv[1:] or PICTURES:
        make_picture(wanted)
