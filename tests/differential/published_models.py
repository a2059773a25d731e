"""Trained, published models from Hugging Face, as ONNX files with real inputs. Each is made once, in a folder."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import skimage.data
import torch
import transformers
from huggingface_hub import hf_hub_download
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.optimizer import optimize_model
from scipy.signal import resample_poly

Inputs = dict[str, np.ndarray]
Maker = Callable[[Path], Inputs]

MINILM = "Xenova/all-MiniLM-L6-v2"
PIPER = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"
SENTENCES = ["The loom weaves a thread into cloth.", "A schedule decides how much memory a network needs at once."]
PHONEMES = "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ."


def minilm(file: str, convert: Callable[[onnx.ModelProto], onnx.ModelProto] = lambda model: model) -> Maker:
    def make(path: Path) -> Inputs:
        onnx.save(convert(onnx.load(hf_hub_download(MINILM, f"onnx/{file}.onnx"))), path)
        shutil.copy(hf_hub_download(MINILM, "tokenizer.json"), path.parent)
        return dict(transformers.AutoTokenizer.from_pretrained(MINILM)(SENTENCES, padding=True, return_tensors="np"))

    return make


def in_four_bits(model: onnx.ModelProto) -> onnx.ModelProto:
    quantiser = MatMulNBitsQuantizer(model, block_size=32, is_symmetric=True)
    quantiser.process()
    return quantiser.model.model


def optimised(model: onnx.ModelProto) -> onnx.ModelProto:
    fused = optimize_model(model, "bert", num_heads=12, hidden_size=384, opt_level=0).model
    fused.opset_import.add(domain="com.microsoft", version=1)
    return fused


def piper(path: Path) -> Inputs:
    shutil.copy(hf_hub_download("rhasspy/piper-voices", PIPER), path)
    numbers = json.loads(Path(hf_hub_download("rhasspy/piper-voices", PIPER + ".json")).read_text())["phoneme_id_map"]
    ids = [numbers[sign][0] for sign in "^_" + "_".join(PHONEMES) + "_$"]
    without_noise = np.array([0, 1, 0], np.float32)
    return {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": without_noise}


class Call(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, call: Callable[..., object]) -> None:
        super().__init__()
        self.model, self.call = model, call

    def forward(self, *operands: torch.Tensor) -> object:
        return self.call(*operands)


def export(path: Path, model: Call, inputs: Inputs, outputs: list[str], **options: object) -> Inputs:
    example = tuple(torch.from_numpy(value) for value in inputs.values())
    usual = {"input_names": list(inputs), "output_names": outputs, "dynamo": False, "opset_version": 18}
    torch.onnx.export(model.eval(), example, path, external_data=False, verbose=False, **usual | options)
    return inputs


def seeing(kind: type, name: str, outputs: list[str], **size: int) -> Maker:
    def make(path: Path) -> Inputs:
        model = kind.from_pretrained(name)
        prepare = transformers.AutoImageProcessor.from_pretrained(name, **({"size": size} if size else {}))
        pixels = prepare(skimage.data.chelsea(), return_tensors="pt")["pixel_values"].numpy()
        (path.parent / "labels.txt").write_text("\n".join(model.config.id2label.values()) + "\n")
        call = Call(model, lambda picture: model(picture)[: len(outputs)])
        return export(path, call, {"pixel_values": pixels}, outputs)

    return make


def whisper(path: Path) -> Inputs:
    """It listens to Piper's voice."""
    voice = prepared("piper", path.parent.parent)
    sound = onnxruntime.InferenceSession(voice).run(None, inputs_of(voice))[0].ravel()
    processor = transformers.WhisperProcessor.from_pretrained("openai/whisper-tiny")
    heard = processor(resample_poly(sound, 320, 441), sampling_rate=16000, return_tensors="np").input_features
    model = transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    call = Call(model, lambda features, ids: model(features, decoder_input_ids=ids, use_cache=False).logits)
    words = np.array([processor.tokenizer.encode(" The quick brown fox jumps")])
    return export(path, call, {"input_features": heard, "decoder_input_ids": words}, ["logits"], dynamo=True)


def chat(path: Path) -> Inputs:
    model = transformers.AutoModelForCausalLM.from_pretrained(CHAT, dtype=torch.float32, attn_implementation="eager")
    shutil.copy(hf_hub_download(CHAT, "tokenizer.json"), path.parent)

    def step(ids: torch.Tensor, mask: torch.Tensor, positions: torch.Tensor, *past: torch.Tensor) -> object:
        cache = transformers.DynamicCache(config=model.config)
        for index, layer in enumerate(cache.layers):
            layer.lazy_initialization(*past[2 * index : 2 * index + 2])
            layer.keys, layer.values = past[2 * index : 2 * index + 2]
        logits = model(ids, mask, positions, cache).logits
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))

    config = model.config
    slots = [f"{layer}.{part}" for layer in range(config.num_hidden_layers) for part in ("key", "value")]
    ids = np.array([transformers.AutoTokenizer.from_pretrained(CHAT).encode(SENTENCES[0])])

    def inputs_after(cached: int) -> Inputs:
        total = cached + ids.shape[1]
        cache = np.zeros((1, config.num_key_value_heads, cached, config.head_dim), np.float32)
        text = {"input_ids": ids, "attention_mask": np.ones((1, total), np.int64)}
        text["position_ids"] = np.arange(cached, total)[None]
        return text | {f"past_key_values.{slot}": cache for slot in slots}

    axes = {name: {0: "batch", 1: "tokens"} for name in ("input_ids", "position_ids", "logits")}
    axes["attention_mask"] = {0: "batch", 1: "total"}
    for slot in slots:
        axes |= {f"past_key_values.{slot}": {0: "batch", 2: "cached"}, f"present.{slot}": {0: "batch", 2: "total"}}
    export(
        path, Call(model, step), inputs_after(3), ["logits", *(f"present.{slot}" for slot in slots)], dynamic_axes=axes
    )
    return inputs_after(0)


def chat_in_four_bits(path: Path) -> Inputs:
    whole = prepared("chat", path.parent.parent)
    onnx.save(in_four_bits(onnx.load(whole)), path)
    shutil.copy(whole.parent / "tokenizer.json", path.parent)
    return inputs_of(whole)


MAKERS: dict[str, Maker] = {
    "minilm": minilm("model"),
    "minilm_optimised": minilm("model", optimised),
    "minilm_float16": minilm("model", lambda model: convert_float_to_float16(model, keep_io_types=True)),
    "minilm_int8": minilm("model_quantized"),
    "minilm_int4": minilm("model", in_four_bits),
    "piper": piper,
    "resnet50": seeing(transformers.ResNetForImageClassification, "microsoft/resnet-50", ["logits"]),
    "detr": seeing(
        transformers.DetrForObjectDetection, "facebook/detr-resnet-50", ["logits", "pred_boxes"], height=320, width=480
    ),
    "whisper": whisper,
    "chat": chat,
    "chat_int4": chat_in_four_bits,
}


def prepared(name: str, cache: Path) -> Path:
    """The model's file. Its inputs are the .npy files beside it."""
    path = cache / name / "model.onnx"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_stem("partial")
        for input_name, value in MAKERS[name](partial).items():
            np.save(path.parent / f"{input_name}.npy", value)
        partial.rename(path)
    return path


def inputs_of(model: Path) -> Inputs:
    return {path.stem: np.load(path) for path in model.parent.glob("*.npy")}
