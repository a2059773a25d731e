"""The order of the source folders. A file includes only from its own folder and from earlier ones."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

FOLDERS = [
    "engine/base",
    "engine/tensor",
    "engine/graph",
    "engine/onnx",
    "engine/compute",
    "engine/ops",
    "engine/shapes",
    "engine/schedule",
    "engine/rewrite",
    "engine/outline",
    "engine/search",
    "engine/layout",
    "engine/autodiff",
    "engine/runtime",
    "engine/training",
    "engine/export",
    "engine/targets/cpu",
    "engine/targets/ipu",
    "engine/targets/popart",
    "engine/targets",
    "engine/precision",
    "engine/edits",
    "engine/debug",
    "engine/lessons",
    "engine/examples",
    "engine/api",
    "ui",
    "app",
    "tests",
]
INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)


def place_of(name: str) -> int | None:
    """Of the innermost listed folder that holds the file."""
    return next((FOLDERS.index(str(folder)) for folder in Path(name).parents if str(folder) in FOLDERS), None)


def breaches(root: Path, names: Iterable[str]) -> Iterator[str]:
    for name in names:
        place = place_of(name)
        if place is None:
            if name.startswith("engine/"):
                yield f"{name}: its folder is not listed in scripts/layering.py"
            continue
        for header in INCLUDE.findall((root / name).read_text()):
            if (place_of(header) or 0) > place:
                yield f"{name}: it includes {header}, which comes later in scripts/layering.py"
