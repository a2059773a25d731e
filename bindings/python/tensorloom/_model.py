import json
import os
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from ._arguments import FilePath, as_examples, as_json
from ._arrays import dtype_named, from_engine, to_engine
from ._commands import Commands
from ._engine import core
from ._recipe import Recipe
from ._results import Epoch, Generated, Schedule

if TYPE_CHECKING:
    import onnx

Sizes = Mapping[str, int]


def _warn(notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(note, stacklevel=4)


class Model(Commands):
    """An ONNX model. It never changes: each command returns a new one, which shares its weights."""

    def __init__(self, engine: core.Model | None = None, path: str = "", recipe: Recipe | None = None) -> None:
        """An empty model; `load` gives others."""
        self._engine = engine or core.Model.empty()
        self._path = path
        self.recipe = recipe or Recipe()
        """The commands that led here from the model that was loaded."""
        self.history: list[Epoch] = []
        """Of the model that `train` returns."""

    def _after(self, engine: core.Model, steps: Sequence[Mapping[str, Any]]) -> Self:
        return type(self)(engine, self._path, Recipe((*self.recipe.steps, *steps)))

    def _edited(self, command: str, arguments: dict[str, object]) -> Self:
        given = {name: value for name, value in arguments.items() if value is not None}
        if command == "quantize" and "data" in given:
            given["data"] = as_examples(given["data"], core.Tokenizer.beside(self._path))
        step = json.loads(as_json({"command": command, "arguments": given}))
        try:
            engine, news = self._engine.replay(Recipe((step,)).to_json(), {})
        except core.Error as error:
            raise core.Error(str(error).removeprefix("Step 1, ")) from None
        _warn(line.removeprefix("Step 1, ") for line in news.splitlines())
        return self._after(engine, [step])

    def apply(self, recipe: Recipe | FilePath, sizes: Sizes | None = None) -> Self:
        """Carries out a recipe's steps. Raises Error, naming the step, where one fails or an assertion does."""
        steps = recipe if isinstance(recipe, Recipe) else Recipe.load(recipe)
        engine, news = self._engine.replay(steps.to_json(), dict(sizes or {}))
        _warn(line for line in news.splitlines() if line.startswith("Step "))
        return self._after(engine, steps.steps)

    def _ask(self, command: str, sizes: Sizes | None, *words: str, **flags: object) -> Any:
        arguments = [command, *(f"--dim={name}={size}" for name, size in (sizes or {}).items())]
        for name, value in flags.items():
            if value is not None and value is not False:
                arguments.append("--" + name.replace("_", "-") + ("" if value is True else f"={value}"))
        return json.loads(self._engine.ask([*arguments, *(["--", *words] if words else [])]))

    @cached_property
    def _info(self) -> Any:
        return self.cost()

    @property
    def inputs(self) -> list[dict[str, Any]]:
        """Each with its `name`, `dtype` and `shape`, in which an open size is a name or a formula."""
        return [dict(port) for port in self._info["inputs"]]

    @property
    def outputs(self) -> list[dict[str, Any]]:
        """As `inputs`."""
        return [dict(port) for port in self._info["outputs"]]

    @property
    def weights(self) -> dict[str, NDArray[Any]]:
        """Read-only, by name. `import_weights` makes a model with others."""
        return {name: from_engine(value) for name, value in self._engine.weights().items()}

    def problems(self, sizes: Sizes | None = None) -> list[dict[str, Any]]:
        """Each with its `severity`, `op`, `tensor` and `message`."""
        return list(self._ask("check", sizes)["problems"])

    def layers(self, sizes: Sizes | None = None) -> list[dict[str, Any]]:
        """The tree that the editor draws, as `tensorloom-cli layers` gives it."""
        return list(self._ask("layers", sizes)["layers"])

    def shapes(self, sizes: Sizes | None = None) -> dict[str, dict[str, Any]]:
        """The `dtype` and `shape` of every tensor, by name."""
        return dict(self._ask("shapes", sizes)["tensors"])

    def cost(self, sizes: Sizes | None = None, *, per_op: bool = False) -> dict[str, Any]:
        """Parameters, multiply-adds, bytes and op counts, as `tensorloom-cli info` gives them."""
        return dict(self._ask("info", sizes, per_op=per_op))

    def schedule(
        self, sizes: Sizes | None = None, *, policy: str | None = None, effort: float | None = None
    ) -> Schedule:
        """The order of execution, with its memory."""
        return Schedule(self._ask("schedule", sizes, policy=policy, effort=effort))

    def ipu(self, sizes: Sizes | None = None, **settings: object) -> dict[str, Any]:
        """Whether it fits on IPUs, as an estimate. The settings are the flags of `tensorloom-cli ipu`."""
        return dict(self._ask("ipu", sizes, **settings))

    def find(self, query: str) -> dict[str, Any]:
        """The `ops` and `tensors` that a search finds, such as "type:Conv" or "layer:attention"."""
        return dict(self._ask("find", None, query))

    def run(
        self,
        inputs: Mapping[str, Any],
        outputs: Sequence[str] = (),
        *,
        backend: str = "cpu",
        threads: int = 0,
        seed: int = 0,
    ) -> dict[str, Any]:
        """The outputs, or any named tensors, as read-only arrays. An array has to have its input's element type;
        plain numbers and lists are converted to it."""
        given = dict(inputs)
        for name, value in inputs.items():
            if type(value) in (list, tuple, int, float, bool):
                port: dict[str, Any] = next((port for port in self._info["inputs"] if port["name"] == name), {})
                if port.get("dtype") and "type" not in port:
                    given[name] = np.array(value, dtype_named(port["dtype"]))
        values = {name: to_engine(value) for name, value in given.items()}
        results = self._engine.run(
            values, [outputs] if isinstance(outputs, str) else list(outputs), backend, threads, seed
        )
        return {name: from_engine(value) for name, value in results.items()}

    def generate(
        self,
        prompt: str | Sequence[int],
        count: int = 32,
        *,
        tokenizer: FilePath | None = None,
        temperature: float = 0,
        seed: int = 0,
        threads: int = 0,
    ) -> Generated:
        """Has a language model go on from a text or from tokens, until `count` or a special token. The tokenizer is
        by default the vocabulary that it was trained with, or the tokenizer.json beside it."""
        file = os.fspath(tokenizer) if tokenizer else core.Tokenizer.beside(self._path) * isinstance(prompt, str)
        own = None if tokenizer else core.Tokenizer.of(self._engine)
        words = own or (core.Tokenizer.open(file) if file else None)
        if not isinstance(prompt, str):
            tokens = [int(token) for token in prompt]
        elif words:
            tokens = words.encode(prompt)
        else:
            raise core.Error("A text needs a tokenizer, and there is no tokenizer.json beside the model.")
        given, random = len(tokens), np.random.default_rng(seed)
        for _ in range(count):
            scores = from_engine(self._engine.scores_after(tokens, threads))
            if np.isnan(scores).any():
                raise core.Error("The model's scores hold a NaN.")
            noise = temperature * random.gumbel(size=scores.size) if temperature > 0 else 0
            tokens.append(int(np.argmax(scores + noise)))
            if words and words.is_special(tokens[-1]):
                break
        return Generated(tokens[given:], words.decode(tokens) if words else None)

    def train(
        self,
        data: FilePath | NDArray[Any] | None = None,
        targets: str | NDArray[Any] | None = None,
        *,
        backend: str = "cpu",
        threads: int = 0,
        **settings: object,
    ) -> Self:
        """The trained model, with its `history`. `data` is an array with its `targets`, a built-in set or a file. The
        settings are those of `set_training`, such as `epochs`, `rate` and `batch`."""
        arrays = (None, None)
        if isinstance(data, np.ndarray):
            if targets is None or isinstance(targets, str):
                raise core.Error("An array of examples needs an array of targets.")
            arrays = (to_engine(data), to_engine(np.asarray(targets)))
        elif data is not None:
            settings |= {"data": os.path.abspath(data) if os.path.exists(data) else data, "targets": targets}
        ready = self.set_training(settings) if settings else self
        engine, epochs, weights, labels, columns, notes = ready._engine.train(
            os.path.dirname(self._path), *arrays, backend, threads
        )
        _warn(notes)
        weights = {name: from_engine(value) for name, value in weights.items()}
        learned = {"weights": weights, "labels": labels, "columns": columns}
        trained = ready._after(engine, [{"command": "set_learned", "arguments": learned}])
        trained.history = [Epoch(*epoch) for epoch in epochs]
        return trained

    def compare(self, other: "Model", data: Any = None, *, backend: str = "cpu") -> dict[str, Any]:
        """How far `other` is from this model, on examples as `quantize` takes them or else on random inputs: `outputs`
        and `blame`, as `tensorloom-cli diff --data` gives them."""
        examples = None if data is None else as_json(as_examples(data, core.Tokenizer.beside(self._path)))
        return dict(json.loads(self._engine.compare(other._engine, examples, backend)))

    def save(self, path: FilePath) -> None:
        """Keeps everything, as the editor's Save does."""
        _warn(self._engine.write(os.fspath(path), False, None))

    def export(self, path: FilePath, opset: int | None = None) -> None:
        """Writes a checked, sorted model without editor state."""
        _warn((self.change_opset(opset) if opset else self)._engine.write(os.fspath(path), True, opset))

    def to_onnx(self) -> "onnx.ModelProto":
        """With all its weights. It needs the `onnx` package."""
        import onnx

        with tempfile.TemporaryDirectory() as folder:
            self.save(Path(folder, "model.onnx"))
            return onnx.load(Path(folder, "model.onnx"))

    def to_bytes(self) -> bytes:
        """Of its .onnx file. A model with external weights needs the `onnx` package for this."""
        with tempfile.TemporaryDirectory() as folder:
            self.save(Path(folder, "model.onnx"))
            if len(os.listdir(folder)) == 1:
                return Path(folder, "model.onnx").read_bytes()
        return bytes(self.to_onnx().SerializeToString())

    def show(self) -> None:
        """Opens a copy in the editor, and returns at once. The copy is removed when the editor is closed."""
        editor = shutil.which("tensorloom")
        if not editor:
            raise core.Error("The editor is not on the PATH. `./dev install`, in a clone of Tensorloom, puts it there.")
        folder = tempfile.mkdtemp(prefix="tensorloom-")
        copy = Path(folder, Path(self._path or "model").stem + ".onnx")
        self.save(copy)
        script = '("$0" "$1"; rm -f "$1" "$1.data"; rmdir "$2") >/dev/null 2>&1 &'
        subprocess.run(["sh", "-c", script, editor, copy, folder], check=True, start_new_session=True)

    def _repr_svg_(self) -> str:
        return self._engine.svg()

    def __repr__(self) -> str:
        ends = (", ".join(port["name"] for port in ports[:4]) for ports in (self.inputs, self.outputs))
        return f"<Model {' → '.join(ends)}: {self._info['ops']:,} ops, {self._info['parameters']:,} parameters>"


def load(source: "FilePath | bytes | onnx.ModelProto") -> Model:
    """From a file in any of ONNX's encodings, from a file's bytes, or from an onnx.ModelProto."""
    if not isinstance(source, str | os.PathLike):
        return Model(core.Model.decode(source if isinstance(source, bytes) else source.SerializeToString()))
    engine, notes = core.Model.open(os.fspath(source))
    _warn(notes)
    return Model(engine, os.path.abspath(source))


def example(name: str) -> Model:
    """One of "mlp", "residual_cnn" and "transformer_block"."""
    return Model(core.Model.example(name))


def from_torch(module: Any, example: Any, **options: Any) -> Model:
    """Exports a module in evaluation mode, by `torch.onnx.export` with these options. `example` is its input, or a
    tuple of them."""
    import torch

    modes = {part: part.training for part in module.modules()}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        try:
            inputs = example if isinstance(example, tuple) else (example,)
            torch.onnx.export(module.eval(), inputs, path, **{"verbose": False, **options})
        finally:
            for part, is_training in modes.items():
                part.training = is_training
        return Model(core.Model.open(str(path))[0])
