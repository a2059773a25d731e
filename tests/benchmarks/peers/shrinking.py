"""Quantises trained models with Tensorloom and with ONNX Runtime's tools. ONNX Runtime judges and times both files."""

import argparse
import logging
import re
import sys
import tempfile
import time
from pathlib import Path
from pydoc_data.topics import topics
from statistics import median

import numpy as np
import onnx
import onnxruntime
from compare import execute, print_heading, print_row
from onnx import numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

sys.path.append(str(Path(__file__).parents[2] / "differential"))

Inputs = dict[str, np.ndarray]
JOBS = {"resnet50": ["int8"], "minilm": ["int8", "int4"], "chat": ["int4"]}
SEEN, UNSEEN, ROUNDS = 64, 32, 8


def pictures() -> list[Inputs]:
    """Crops of scikit-image's photographs."""
    import skimage.data as data
    from skimage.transform import resize

    photos = [data.astronaut(), data.chelsea(), data.coffee(), data.rocket(), *data.stereo_motorcycle()[:2]]
    random, crops = np.random.default_rng(0), []
    for index in range(SEEN + UNSEEN):
        photo = photos[index % len(photos)]
        side = int(min(photo.shape[:2]) * random.uniform(0.4, 1))
        top, left = (random.integers(length - side + 1) for length in photo.shape[:2])
        crop = (resize(photo[top : top + side, left : left + side], (224, 224)) - [0.485, 0.456, 0.406]) / 0.226
        crops.append({"pixel_values": crop.transpose(2, 0, 1)[None].astype(np.float32)})
    return crops


def texts(model: Path) -> list[Inputs]:
    """Paragraphs of Python's manual, cut to 48 tokens."""
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(str(model.parent / "tokenizer.json"))
    tokenizer.no_padding()
    paragraphs = {" ".join(part.split()) for topic in topics.values() for part in re.split(r"\n\n", topic)}
    long = [ids[:48] for ids in (tokenizer.encode(text).ids for text in sorted(paragraphs)) if len(ids) >= 48]
    others = {path.stem: np.load(path) for path in model.parent.glob("*.npy")}
    fixed = {"attention_mask": np.ones(48, int), "token_type_ids": np.zeros(48, int), "position_ids": np.arange(48)}
    others |= {name: row[None] for name, row in fixed.items() if name in others}
    picks = np.random.default_rng(0).permutation(len(long))[: SEEN + UNSEEN]
    return [others | {"input_ids": np.array([long[pick]])} for pick in picks]


def in_their_tools(method: str, model: Path, seen: Path, target: Path) -> None:
    class Reader(quantization.CalibrationDataReader):
        sets = sorted(seen.iterdir())

        def get_next(self) -> Inputs | None:
            tensors = map(onnx.load_tensor, self.sets.pop().iterdir()) if self.sets else []
            return {tensor.name: numpy_helper.to_array(tensor) for tensor in tensors} or None

    logging.disable(logging.WARNING)
    if method == "4-bit":
        quantiser = MatMulNBitsQuantizer(onnx.load(model), block_size=32)
        quantiser.process()
        onnx.save(quantiser.model.model, target)
    elif method == "dynamic":
        quantization.quantize_dynamic(model, target, ["MatMul"], per_channel=True, reduce_range=True)
    else:
        source = onnx.load(model)
        if source.opset_import[0].version < 13:
            source = onnx.version_converter.convert_version(source, 13)
        unsigned = quantization.QuantType.QUInt8
        quantization.quantize_static(
            source, target, Reader(), per_channel=True, reduce_range=True, activation_type=unsigned
        )
    print(0)


def results(model: Path, examples: list[Inputs]) -> np.ndarray:
    session = onnxruntime.InferenceSession(model)
    return np.concatenate([session.run(None, inputs)[0] for inputs in examples])


def median_seconds(models: list[Path], examples: list[Inputs]) -> list[float]:
    """The files take turns, so that a slow spell of the machine falls on all of them."""
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.force_spinning_stop", "1")
    timed: list[tuple[onnxruntime.InferenceSession, list[float]]]
    timed = [(onnxruntime.InferenceSession(model, options), []) for model in models]
    for turn in range(ROUNDS):
        for session, seconds in timed:
            for inputs in examples[turn::ROUNDS] * 2:
                start = time.perf_counter()
                session.run(None, inputs)
                seconds.append(time.perf_counter() - start)
    return [median(seconds) for _, seconds in timed]


def compare(cli: Path, model: Path, folder: Path) -> None:
    name = model.parent.name
    examples = pictures() if name == "resnet50" else texts(model)
    order = [value.name for value in onnxruntime.InferenceSession(model).get_inputs()]
    seen = folder / "seen"
    for index, inputs in enumerate(examples[:SEEN]):
        (seen / f"test_data_set_{index}").mkdir(parents=True)
        for place, key in enumerate(order):
            onnx.save_tensor(
                numpy_helper.from_array(inputs[key], key), seen / f"test_data_set_{index}/input_{place}.pb"
            )
    want = results(model, examples[SEEN:])
    rows = {model: [f"{name}, float32", "", "", "", "", ""]}
    for form in JOBS[name]:
        methods = ["4-bit"] if form == "int4" else ["static"] if name == "resnet50" else ["static", "dynamic"]
        for method in ["", *methods]:
            target = folder / f"{form}{method}.onnx"
            if method:
                made = execute(sys.executable, "-B", __file__, "--peer", method, model, seen, target)
            else:
                made = execute(cli, "quantize", model, "--to", form, "--data", seen, "-o", target, "--json")
            got = results(target, examples[SEEN:])
            sqnr = 10 * np.log10(np.square(want, dtype=float).sum() / np.square(want - got, dtype=float).sum())
            same = "" if name == "minilm" else f"{np.mean(want.argmax(-1) == got.argmax(-1)):.0%}"
            tool = f"ONNX Runtime, {method}" if method else "Tensorloom"
            cost = f"{made.seconds:.0f} s", f"{made.peak_kib / 1024:.0f} MiB"
            rows[target] = [f"{name}, {form}", tool, f"{sqnr:.1f} dB", same, *cost]
    for row, seconds in zip(rows.values(), median_seconds(list(rows), examples[SEEN:]), strict=True):
        print_row(*row, f"{seconds * 1e3:.1f} ms")


def main() -> None:
    if sys.argv[1] == "--peer":
        return in_their_tools(sys.argv[2], *map(Path, sys.argv[3:]))
    from published_models import prepared

    parser = argparse.ArgumentParser(prog="./dev bench shrinking", description=__doc__)
    for flag in ("--cli", "--cache"):
        parser.add_argument(flag, type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--only", nargs="+", choices=JOBS, default=JOBS)
    arguments = parser.parse_args()
    print_heading("Model", "Made by", "SQNR", "Same top class", "Making it", "Peak memory", "A run")
    for name in arguments.only:
        with tempfile.TemporaryDirectory() as folder:
            compare(arguments.cli, prepared(name, arguments.cache), Path(folder))


if __name__ == "__main__":
    main()
