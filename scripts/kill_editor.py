"""Kills the editor at random moments of editing and saving, and measures what is lost each time."""

import argparse
import json
import random
import sys
import time
from pathlib import Path

import numpy as np
import onnx
from desktop import PROGRAMS, Desktop, new_desktop

MOST_SECONDS_LOST = 5


def write_model(path: Path) -> None:
    """With enough weights inside it that many kills fall within a save, and more in a file of their own."""
    model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]> g () => (float[n] y) {}')
    model.graph.node.append(onnx.helper.make_node("Concat", ["inner", "outer"], ["y"], axis=0))
    for name, count in [("inner", 20_000_000), ("outer", 1_000_000)]:
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(count, np.float32), name))
    onnx.external_data_helper.set_external_data(model.graph.initializer[1], "weights.data")
    onnx.save(model, path)


def ops_in(desktop: Desktop, path: Path) -> int:
    """Raises where the file does not open, or its weights cannot be read."""
    desktop.run(PROGRAMS / "tensorloom-cli", "run", path)
    return int(json.loads(desktop.run(PROGRAMS / "tensorloom-cli", "info", path, "--json"))["ops"])


def save_and_wait(desktop: Desktop, path: Path) -> None:
    before = path.stat().st_mtime_ns
    desktop.press("ctrl+s")
    deadline = time.monotonic() + 60
    while path.stat().st_mtime_ns == before:
        if time.monotonic() > deadline:
            raise TimeoutError("The editor does not save.")
        time.sleep(0.05)


def edit_for(desktop: Desktop, seconds: float, chance: random.Random) -> list[float]:
    """Adds ops and saves now and then. Returns when each op was asked for."""
    times = []
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        desktop.press("Tab")
        desktop.enter("neg")
        times.append(time.monotonic())
        time.sleep(0.15)
        if chance.random() < 0.15:
            desktop.press("ctrl+s")
    if chance.random() < 0.5:
        desktop.press("ctrl+s")
    time.sleep(chance.uniform(0, 0.3))
    return times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    chance = random.Random(arguments.seed)
    worst = 0.0
    with new_desktop() as desktop:
        path = desktop.home / "model.onnx"
        write_model(path)
        editor = desktop.start_editor(path)
        for kill in range(arguments.kills):
            time.sleep(0.5)
            before = ops_in(desktop, path)
            times = edit_for(desktop, chance.uniform(0, 7), chance)
            editor.kill()
            killed = time.monotonic()
            editor.wait()
            ops_in(desktop, path)

            editor = desktop.start_editor(path)
            time.sleep(0.5)
            save_and_wait(desktop, path)
            kept = ops_in(desktop, path) - before
            lost = float("inf") if kept < 0 else killed - times[kept] if kept < len(times) else 0.0
            worst = max(worst, lost)
            print(f"kill {kill + 1}: {kept} of {len(times)} edits came back, all but the last {lost:.1f} s", flush=True)
        editor.kill()
    print(f"Every file opened, and at most {worst:.1f} s of edits were lost.")
    return 0 if worst <= MOST_SECONDS_LOST else 1


if __name__ == "__main__":
    sys.exit(main())
