"""The order of the source folders. A file includes only from its own folder and from earlier ones."""

import re
from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# Folders that share a row may not include each other.
LAYERS = [
    "engine/base",
    "engine/tensor",
    "engine/graph",
    "engine/onnx",
    "engine/compute",
    "engine/media",
    "engine/ops",
    "engine/shapes",
    "engine/rewrite",
    "engine/outline",
    "engine/schedule",
    "engine/layers",
    "engine/search",
    "engine/layout",
    "engine/autodiff",
    "engine/runtime",
    "engine/training",
    "engine/export",
    "engine/targets/cpu",
    "engine/targets/ipu",
    "engine/targets/popart",
    "engine/targets/onnxruntime",
    "engine/targets/pytorch",
    "engine/targets",
    "engine/generation",
    "engine/precision",
    "engine/edits",
    "engine/debug",
    "engine/lessons",
    "engine/commands",
    "engine/analysis",
    "engine/examples",
    "bindings/cpp",
    "ui/kit",
    "ui/document",
    "ui/canvas",
    "ui/workbench",
    " ".join(f"ui/features/{job}" for job in ("build", "schedule", "run", "shrink", "train", "ipu", "lessons")),
    "ui/shell",
    "app/cli app/editor app/short_spins",
    "bindings/python",
    "tests",
]
ROWS = {folder: row for row, folders in enumerate(LAYERS) for folder in folders.split()}
INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)


def layer_of(name: str) -> str | None:
    """The innermost listed folder that holds the file."""
    return next((str(folder) for folder in Path(name).parents if str(folder) in ROWS), None)


def breaches(root: Path, names: Iterable[str]) -> Iterator[str]:
    includes = {name: INCLUDE.findall((root / name).read_text()) for name in names}
    try:
        TopologicalSorter(includes).prepare()
    except CycleError as ring:
        yield f"These headers include each other in a ring: {' → '.join(ring.args[1])}"
    for name, headers in includes.items():
        layer = layer_of(name)
        if layer is None:
            if not name.startswith("examples/"):
                yield f"{name}: its folder is not listed in scripts/layering.py"
            continue
        for header in headers:
            other = layer_of(header)
            if other is not None and other != layer and ROWS[other] >= ROWS[layer]:
                yield f"{name}: it includes {header}, which does not come before it in scripts/layering.py"
