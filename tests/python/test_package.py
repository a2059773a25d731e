import importlib.util
import itertools
import os
import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from xml.etree import ElementTree

import ml_dtypes
import nbclient
import nbformat
import numpy as np
import onnx
import pytest
import tensorloom

ROOT = Path(__file__).parents[2]
DENSE = """g (float[n,2] x) => (float[n,2] y) <float[2,2] w = {1, 2, 3, 4}> {
    [dense] t = MatMul(x, w) u = Identity(t) [act] y = Relu(u) }"""


def parsed(graph, opset=21):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}]> {graph}')


def in_python(code, folder):
    return subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True, timeout=300)


@pytest.fixture
def model():
    return tensorloom.load(parsed(DENSE))


def test_a_model_runs_and_says_what_it_is(model):
    assert model.run({"x": np.eye(2, dtype=np.float32)})["y"].tolist() == [[1, 2], [3, 4]]
    assert model.run({"x": [[1, -1]]}, ["t"])["t"].tolist() == [[-2, -2]]
    assert model.inputs == [{"name": "x", "dtype": "float32", "shape": ["n", 2]}]
    assert model.shapes({"n": 5})["t"]["shape"] == [5, 2]
    assert model.cost()["parameters"] == 4
    assert model.schedule({"n": 8})["order"] == ["dense", "u", "act"]
    assert model.layers()[0]["kind"] == "dense"
    assert model.ipu(chip="gc2")["fits"]
    assert model.problems() == []
    assert model.set_shape("x", "n, 3").problems()[0]["op"] == "dense"


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *((name, np.dtype(name)) for name in ("float16", "int8", "uint16", "uint64", "bool", "complex64")),
        ("double", np.float64),
        ("bfloat16", ml_dtypes.bfloat16),
        ("float8e4m3fn", ml_dtypes.float8_e4m3fn),
        ("int4", ml_dtypes.int4),
        ("string", object),
    ],
)
def test_arrays_keep_their_element_types(name, kind):
    given = np.array([["a", "é"], ["", "b"]] if name == "string" else [[1, -2], [0, 3]]).astype(kind)
    model = tensorloom.load(parsed(f"g ({name}[2,2] x) => ({name}[2,2] y) {{ y = Transpose(x) }}"))
    result = model.run({"x": given.T})["y"]
    assert result.dtype == given.dtype and result.tolist() == given.tolist()


def test_arrays_cross_without_a_copy(model):
    given = np.ones((3, 2), np.float32)
    assert np.shares_memory(model.run({"x": given}, ["x"])["x"], given)
    assert np.shares_memory(model.weights["w"], model.rename_op("act", "last").weights["w"])
    first = model.run({"x": given})["y"]
    model.run({"x": 2 * given})
    assert first.tolist() == [[4, 6]] * 3


def test_sequences_are_lists():
    model = tensorloom.load(parsed("g (seq(float[2]) s, float[2] x) => (seq(float[2]) t) { t = SequenceInsert(s, x) }"))
    row = np.ones(2, np.float32)
    assert [item.tolist() for item in model.run({"s": [0 * row], "x": row})["t"]] == [[0, 0], [1, 1]]


def test_errors_carry_our_messages(model, tmp_path):
    with pytest.raises(tensorloom.Error, match="absent.onnx"):
        tensorloom.load(tmp_path / "absent.onnx")
    with pytest.raises(tensorloom.Error, match="'x'.*f64"):
        model.run({"x": np.ones((1, 2))})
    with pytest.raises(tensorloom.Error, match="^rename_op: No op or tensor is named 'none'"):
        model.rename_op("none", "other")
    with pytest.raises(tensorloom.Error, match="policy"):
        model.schedule(policy="best")


def test_edits_make_new_models_and_a_recipe(model, tmp_path):
    edited = model.simplify().replace("type:Relu", "Tanh").import_weights("w", np.eye(2, dtype=np.float32))
    assert [node.op_type for node in model.to_onnx().graph.node] == ["MatMul", "Identity", "Relu"]
    edited.recipe.asserting(no_problems=True).save(tmp_path / "recipe.json")
    assert model.apply(tmp_path / "recipe.json").to_bytes() == edited.to_bytes()
    scope = {"model": model}
    exec(edited.recipe.to_python(), scope)
    assert scope["model"].to_bytes() == edited.to_bytes()
    with pytest.raises(tensorloom.Error, match="40 are needed"):
        model.apply(edited.recipe.asserting(min_sqnr_db=40))
    assert len(model.merge(edited).outputs) == 2


def test_training_replays(model):
    inputs = np.random.default_rng(0).normal(size=(200, 2)).astype(np.float32)
    linear = model.dissolve("act")
    trained = linear.train(inputs, inputs @ np.float32([[2, 0], [0, -1]]), epochs=60, rate=0.05)
    assert trained.history[-1].held_out_loss < 1e-3
    assert model.apply(trained.recipe).to_bytes() == trained.to_bytes()


def test_a_decoder_generates():
    graph = """g (int64[1,n] input_ids) => (float[1,n,3] logits) <float[3,3] next = {0,1,0, 0,0,1, 1,0,0}> {
        logits = Gather(next, input_ids) }"""
    assert tensorloom.load(parsed(graph)).generate([0], 4).tokens == [1, 2, 0, 1]


ENDLESS = """g (float[64,64] x) => (float[64,64] y) <int64 n = {1000000000}> {
    y = Loop<body = b (int64 i, bool c, float[64,64] h) => (bool d, float[64,64] o) {
        d = Identity(c) o = Tanh(h) }>(n, , x) }"""


def test_a_long_call_lets_other_threads_run_and_obeys_ctrl_c():
    endless = tensorloom.load(parsed(ENDLESS))

    def interrupt():
        time.sleep(0.3)
        os.kill(os.getpid(), signal.SIGINT)

    former = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        endless.run({"x": np.ones((64, 64), np.float32)})
    signal.signal(signal.SIGINT, former)


def test_figures_keep_names_as_text(model):
    named = model.rename_tensor("x", "<script>&")
    for figure in (named._repr_svg_(), named.rename_tensor("t", "<script>&t").schedule()._repr_svg_()):
        assert "<script>&" in "".join(ElementTree.fromstring(figure).itertext())


def test_show_opens_the_editor_on_a_copy(model, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")
    editor = tmp_path / "tensorloom"
    editor.write_text(f'#!/bin/sh\ncp "$1" {tmp_path}/part && mv {tmp_path}/part {tmp_path}/seen.onnx\n')
    editor.chmod(0o755)
    model.show()
    deadline = time.monotonic() + 60
    while not (tmp_path / "seen.onnx").exists() and time.monotonic() < deadline:
        time.sleep(0.02)
    assert (tmp_path / "seen.onnx").read_bytes() == model.to_bytes()


RUNS = {
    "tensorloom": "assert tensorloom.load('m.onnx').run({'x': x})['y'].sum() == 10 * 4096",
    "onnx": "onnx.checker.check_model(onnx.load('m.onnx'), full_check=True)",
    "onnxruntime": "assert onnxruntime.InferenceSession('m.onnx').run(None, {'x': x})[0].sum() == 10 * 4096",
    "torch": "assert torch.nn.functional.linear(torch.ones(512, 512), torch.ones(512, 512)).mean() == 512",
}
NEIGHBOURS = [name for name in RUNS if name != "torch" or importlib.util.find_spec("torch")]


@pytest.mark.parametrize("order", list(itertools.permutations(NEIGHBOURS)), ids="-".join)
def test_it_lives_beside_the_other_libraries(order, tmp_path):
    onnx.save(parsed(DENSE), tmp_path / "m.onnx")
    lines = [f"import {', '.join(order)}, numpy", "x = numpy.ones((4096, 2), 'float32')"]
    done = in_python("\n".join(lines + [RUNS[name] for name in order]), tmp_path)
    assert done.returncode == 0, done.stderr


def test_a_forked_process_can_run_too(tmp_path):
    onnx.save(parsed("g (float[600,600] x) => (float[600,600] y) { y = MatMul(x, x) }"), tmp_path / "m.onnx")
    code = """import numpy, os, tensorloom
run = lambda: tensorloom.load('m.onnx').run({'x': numpy.ones((600, 600), 'float32')})['y'].mean()
run()
os._exit(int(run() != 600) if os.fork() == 0 else os.waitstatus_to_exitcode(os.wait()[1]))"""
    assert in_python(code, tmp_path).returncode == 0


def test_a_torch_module_is_exported():
    torch = pytest.importorskip("torch")
    module, example = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Dropout()), torch.ones(1, 3)
    model = tensorloom.from_torch(module, example, input_names=["x"], output_names=["y"])
    assert module.training
    assert np.allclose(model.run({"x": example})["y"], module.eval()(example).detach(), atol=1e-6)


def test_the_manuals_examples_run(tmp_path):
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs/python.md").read_text(), re.MULTILINE | re.DOTALL)
    assert len(blocks) > 2
    done = in_python("\n".join(blocks), tmp_path)
    assert done.returncode == 0, done.stderr


def test_the_notebook_runs_and_draws(tmp_path):
    notebook = nbformat.read(ROOT / "examples/python/tour.ipynb", 4)
    nbclient.NotebookClient(notebook, timeout=300, resources={"metadata": {"path": str(tmp_path)}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/svg+xml" in output.get("data", {}) for output in outputs) >= 3
