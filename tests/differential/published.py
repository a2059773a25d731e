"""Judges trained, published models by ONNX Runtime, and tokenizers by the `tokenizers` package."""

import argparse
import json
import logging
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import tokenizers
from huggingface_hub import hf_hub_download
from published_models import CHAT, MAKERS, MINILM, inputs_of, prepared

# A value that one runtime rounds up and the other down spreads through a quantised model.
LEAST_DECIBELS = {"minilm_float16": 45, "minilm_int8": 20, "piper": 50}
USUAL_DECIBELS = 80
PROMPT = "<|im_start|>user\nWhat does a loom do?<|im_end|>\n<|im_start|>assistant\n"
TOKENIZERS = [CHAT, MINILM, "openai-community/gpt2", "google-bert/bert-base-multilingual-cased", "google-t5/t5-small"]
TOKENIZERS += ["FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base", "openai/whisper-tiny"]
TEXTS = [
    "  It's 2026; don't  panic.\n\ndef f(x):\n\treturn x**2  # 12345.678 ",
    "Größere Übungen: naïve café ÅNGSTRÖM ﬁ ½ İstanbul a\u00a0b\u200bc\u00ad d\u0301",
    "Привет, мир! ΟΔΥΣΣΕΥΣ",
    "你好，世界。日本語のテキスト ｶﾀｶﾅ 안녕하세요",
    "مرحبا بالعالم ١٢٣ नमस्ते दुनिया สวัสดีชาวโลก",
    "😀👩‍👩‍👧 🇩🇪 <|im_start|>[MASK] <mask> </s> <|endoftext|>" + "x" * 150,
]


def ask(*command: object) -> Any:
    return json.loads(subprocess.run([str(word) for word in command], check=True, stdout=subprocess.PIPE).stdout)


def decibels(want: np.ndarray, got: np.ndarray) -> float:
    if want.shape != got.shape:
        return -np.inf
    return float(10 * np.log10(np.square(want, dtype=float).sum() / (np.square(want - got, dtype=float).sum() + 1e-30)))


def judge_run(cli: Path, model: Path) -> tuple[bool, str]:
    inputs = inputs_of(model)
    options = onnxruntime.SessionOptions()
    # At the default level, it fails to load MiniLM in float16.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    wanted = onnxruntime.InferenceSession(model, options).run(None, inputs)
    with tempfile.TemporaryDirectory() as folder:
        given = [f"--input={name}={model.parent / name}.npy" for name in inputs]
        ask(cli, "run", model, *given, "--json", "--output-dir", folder, "--output-format", "npy")
        worst = min(decibels(want, np.load(f"{folder}/output_{index}.npy")) for index, want in enumerate(wanted))
    return worst >= LEAST_DECIBELS.get(model.parent.name, USUAL_DECIBELS), f"{worst:.0f} dB"


def judge_text(cli: Path, model: Path) -> tuple[bool, str]:
    """ONNX Runtime scores our whole text in one run, without a cache."""
    ours = ask(cli, "generate", model, "--prompt", PROMPT, "--count", 40, "--json")
    prompt = tokenizers.Tokenizer.from_file(str(model.parent / "tokenizer.json")).encode(PROMPT).ids
    ids = np.array([prompt + ours["tokens"][:-1]])
    text = {"input_ids": ids, "attention_mask": np.ones_like(ids), "position_ids": np.arange(ids.size)[None]}
    scores = onnxruntime.InferenceSession(model).run(["logits"], inputs_of(model) | text)[0][0]
    agrees = scores[len(prompt) - 1 :].argmax(1).tolist() == ours["tokens"]
    return agrees and ours["cache_in_place"], repr(ours["text"][-60:])


def judge_tokenizer(cli: Path, name: str) -> tuple[bool, str]:
    path = hf_hub_download(name, "tokenizer.json")
    theirs = tokenizers.Tokenizer.from_file(path)
    theirs.no_padding()
    theirs.no_truncation()
    wanted = [{"tokens": (ids := theirs.encode(text).ids), "decoded": theirs.decode(ids)} for text in TEXTS]
    same = sum(a == b for a, b in zip(wanted, ask(cli, "tokenize", path, "--json", *TEXTS)["texts"], strict=True))
    return same == len(TEXTS), f"{same} of {len(TEXTS)} texts"


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev published", description=__doc__)
    for flag in ("--cli", "--cache"):
        parser.add_argument(flag, type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--only", nargs="+", choices=[*MAKERS, "tokenizers"], default=[*MAKERS, "tokenizers"])
    arguments = parser.parse_args()
    logging.disable(logging.INFO)
    verdicts = []

    def report(name: str, holds: bool, figure: str) -> None:
        verdicts.append(holds)
        print(f"{'ok  ' if holds else 'FAIL'} {name}: {figure}", flush=True)

    for name in arguments.only:
        if name == "tokenizers":
            for tokenizer in TOKENIZERS:
                report(tokenizer, *judge_tokenizer(arguments.cli, tokenizer))
            continue
        model = prepared(name, arguments.cache)
        report(name, *judge_run(arguments.cli, model))
        if name.startswith("chat"):
            report(name, *judge_text(arguments.cli, model))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
