"""Times Tensorloom beside ONNX Runtime, OpenVINO and PyTorch, in alternating rounds, and prints Markdown tables."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

HERE = Path(__file__).parent
MODELS = ["mobilenet_v2", "resnet50", "bert_base", "gpt2_small", "vit_b_16"]
RUNS = 10
MEASURE = """import os, sys
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_maxrss)
sys.exit(status != 0)"""


@dataclass
class Finished:
    report: Any
    seconds: float
    peak_kib: int


def execute(*command: object) -> Finished:
    start = time.perf_counter()
    # A child inherits its parent's peak of memory, so a small process stands between.
    done = subprocess.run([sys.executable, "-SI", "-c", MEASURE, *map(str, command)], stdout=subprocess.PIPE)
    if done.returncode != 0:
        sys.exit(f"This failed: {' '.join(map(str, command))}")
    *_, report, peak_kib = done.stdout.splitlines()
    return Finished(json.loads(report), time.perf_counter() - start, int(peak_kib))


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_heading(*titles: str) -> None:
    print()
    print_row(*titles)
    print_row("---", *["---:"] * (len(titles) - 1))


class Comparison:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments = arguments

    def model(self, name: str) -> Path:
        path: Path = (Path(name) if Path(name).is_dir() else self.arguments.cache / name) / "model.onnx"
        if not path.exists():
            print(f"Exporting {name} into {path.parent}", file=sys.stderr)
            command = [self.arguments.pytorch, HERE / "in_pytorch.py", path.parent, "--export", name]
            subprocess.run(command, check=True, stdout=sys.stderr)
        return path

    def ours(self, command: str, name: str, *flags: object) -> Finished:
        model = self.model(name)
        inputs = [f"--input={path.stem}={path}" for path in model.parent.glob("*.npy")]
        return execute(
            self.arguments.cli, command, model, *inputs, "--json", "--threads", self.arguments.threads, *flags
        )

    def peer(self, peer: str, name: str, runs: int) -> Any:
        python = self.arguments.pytorch if peer == "openvino" else sys.executable
        return execute(python, HERE / "in_peer.py", peer, self.model(name), self.arguments.threads, runs).report

    def medians(self, one_round: Callable[..., tuple[float, ...]], *given: str) -> list[float]:
        rounds = [one_round(*given) for _ in range(self.arguments.rounds)]
        return [median(figures) for figures in zip(*rounds, strict=True)]

    def inference(self) -> None:
        def one_round(name: str) -> tuple[float, ...]:
            ours = median(self.ours("bench", name, "--runs", RUNS).report["seconds"])
            first, second = (median(self.peer(peer, name, RUNS)["seconds"]) for peer in ("onnxruntime", "openvino"))
            return ours, first, ours / first, second, ours / second

        print_heading("Model", "Tensorloom", "ONNX Runtime", "Ratio", "OpenVINO", "Ratio", "G multiply-adds a second")
        ratios = []
        for name in self.arguments.models:
            ours, first, to_first, second, to_second = self.medians(one_round, name)
            ratios.append((to_first, to_second))
            work = sum(step["multiply_adds"] for step in self.ours("profile", name, "--runs", 1).report["steps"])
            peers = (f"{first * 1e3:.1f} ms", f"{to_first:.2f}", f"{second * 1e3:.1f} ms", f"{to_second:.2f}")
            print_row(Path(name).name, f"{ours * 1e3:.1f} ms", *peers, f"{work / ours / 1e9:.0f}")
        to_first, to_second = (geometric_mean(column) for column in zip(*ratios, strict=True))
        print_row("Geometric mean", "", "", f"{to_first:.2f}", "", f"{to_second:.2f}", "")

    def start(self) -> None:
        def one_round(name: str) -> tuple[float, ...]:
            ours, theirs = self.ours("run", name), self.peer("onnxruntime", name, 0)
            return (
                ours.seconds - idle.seconds,
                theirs["first_result"],
                (ours.peak_kib - idle.peak_kib) / 1024,
                theirs["peak_kib"] / 1024,
            )

        idle = execute("sh", "-c", '"$0" --version >/dev/null && echo 0', self.arguments.cli)
        print_heading("Model", "To the first result", "ONNX Runtime", "Peak memory", "ONNX Runtime")
        for name in self.arguments.models:
            figures = self.medians(one_round, name)
            print_row(Path(name).name, *(f"{x:.2f} s" for x in figures[:2]), *(f"{x:.0f} MiB" for x in figures[2:]))

    def bfloat16(self) -> None:
        print_heading("Model", "Time in bfloat16", "Relative error")
        for name in self.arguments.models:
            report = self.ours("bench", name, "--runs", RUNS, "--backend", "cpu-bfloat16").report
            print_row(name, f"{median(report['seconds']) * 1e3:.1f} ms", f"{report['relative_error']:.2%}")

    def train(self, epochs: int) -> Any:
        with tempfile.TemporaryDirectory() as folder:
            return execute(
                *(self.arguments.cli, "train", self.model("fashion_cnn"), "--data", self.arguments.fashion_mnist),
                *("--optimiser", "adam", "--rate", 1e-3, "--batch", 64, "--epochs", epochs),
                *("--threads", self.arguments.threads, "--json", "-o", Path(folder) / "trained.onnx"),
            ).report["epochs"][-1]

    def training(self) -> None:
        def one_round() -> tuple[float, ...]:
            ours = self.train(1)["seconds"]
            peer = (self.arguments.pytorch, HERE / "in_pytorch.py", data, "--threads", self.arguments.threads)
            theirs = execute(*peer).report["seconds"]
            return ours, theirs, ours / theirs

        data = self.arguments.fashion_mnist
        if not data.is_dir():
            print(f"\nTraining is left out: {data} is missing. See --fashion-mnist.", file=sys.stderr)
            return
        ours, theirs, ratio = self.medians(one_round)
        print_heading("fashion_cnn", "Tensorloom", "PyTorch", "Ratio")
        print_row("One epoch", f"{ours:.2f} s", f"{theirs:.2f} s", f"{ratio:.2f}")
        print_row("Test accuracy after five", f"{self.train(5)['held_out']['accuracy']:.2%}", "", "")

    def transformer(self) -> None:
        """The starting network for a text, and its own export to PyTorch."""

        def one_round() -> tuple[float, ...]:
            report = execute(cli, "train", trained, "--epochs", 1, *threads, "--json", "-o", trained).report
            peer = execute(self.arguments.pytorch, "-B", HERE / "in_pytorch.py", folder, "--exported", *threads).report
            ours = report["epochs"][0]["seconds"] / peer["steps"]
            return ours, peer["seconds"], ours / peer["seconds"]

        cli, threads = self.arguments.cli, ("--threads", self.arguments.threads)
        with tempfile.TemporaryDirectory() as folder:
            empty, trained = Path(folder) / "empty.onnxtxt", Path(folder) / "trained.onnx"
            empty.write_text('<ir_version: 10, opset_import: ["": 21]> g () => () {}')
            execute(cli, "train", empty, "--data", "tales", "--epochs", 1, "--json", "-o", trained)
            execute(cli, "export", trained, "--pytorch", "--json", "-o", folder)
            ours, theirs, ratio = self.medians(one_round)
        print_heading("A small transformer", "Tensorloom", "PyTorch", "Ratio")
        print_row("One step", f"{ours * 1e3:.1f} ms", f"{theirs * 1e3:.1f} ms", f"{ratio:.2f}")


def main() -> None:
    parts = ["inference", "start", "bfloat16", "training", "transformer"]
    parser = argparse.ArgumentParser(prog="./dev bench peers", description=__doc__)
    for flag in ("--cli", "--pytorch", "--cache"):
        parser.add_argument(flag, type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--models", nargs="+", default=MODELS, help=f"{MODELS}, or folders with model.onnx and .npy")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--fashion-mnist", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    arguments = parser.parse_args()
    for part in arguments.only:
        getattr(Comparison(arguments), part)()


if __name__ == "__main__":
    main()
