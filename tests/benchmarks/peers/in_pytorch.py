"""What compare.py needs of PyTorch: exported models with random weights, and the time of a training epoch."""

import argparse
import gzip
import json
import sys
import time
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

BATCH = 64


class TextModel(nn.Module):
    """Takes token ids and a mask, and returns the first result of a Transformers model."""

    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        return self.inner(input_ids=tokens, attention_mask=mask)[0]


def fashion_cnn() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(32 * 7 * 7, 10)),
    )


def model_and_inputs(name: str) -> tuple[nn.Module, dict[str, Tensor]]:
    if name == "fashion_cnn":
        return fashion_cnn(), {"image": torch.rand(BATCH, 1, 28, 28)}
    if name in ("bert_base", "gpt2_small"):
        import transformers

        inner = (
            transformers.BertModel(transformers.BertConfig())
            if name == "bert_base"
            else transformers.GPT2LMHeadModel(transformers.GPT2Config(use_cache=False))
        )
        tokens = torch.randint(inner.config.vocab_size, (1, 128))
        return TextModel(inner), {"tokens": tokens, "mask": torch.ones_like(tokens)}
    import torchvision

    return torchvision.models.get_model(name), {"image": torch.randn(1, 3, 224, 224)}


@torch.no_grad()
def imitate_training(model: nn.Module, inputs: tuple[Tensor, ...]) -> None:
    """Fresh models have layers of zeros, which exporters drop, and statistics that let values fade away."""
    for parameter in model.parameters():
        if not parameter.any():
            parameter.normal_(0, 0.02)
    norms = [layer for layer in model.modules() if isinstance(layer, nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = 1
    if norms:
        model.train()(*inputs)


def export(name: str, folder: Path) -> None:
    model, inputs = model_and_inputs(name)
    imitate_training(model, tuple(inputs.values()))
    folder.mkdir(parents=True, exist_ok=True)
    for input_name, value in inputs.items():
        np.save(folder / f"{input_name}.npy", value.numpy())
    is_convolutional = name in ("fashion_cnn", "mobilenet_v2", "resnet50")
    torch.onnx.export(
        model.eval(),
        tuple(inputs.values()),
        folder / "partial.onnx",
        input_names=list(inputs),
        dynamo=not is_convolutional,
        opset_version=17 if is_convolutional else 20,
        dynamic_axes={"image": {0: "batch"}} if name == "fashion_cnn" else None,
        external_data=False,
        verbose=False,
    )
    (folder / "partial.onnx").rename(folder / "model.onnx")


def read_idx(path: Path, header_bytes: int) -> Tensor:
    return torch.from_numpy(np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header_bytes).copy())


def epoch_seconds(data: Path) -> float:
    """With all pictures in one tensor, so that no data loader slows PyTorch down."""
    pictures = read_idx(data / "train-images-idx3-ubyte.gz", 16).reshape(-1, 1, 28, 28) / 255
    labels = read_idx(data / "train-labels-idx1-ubyte.gz", 8).long()
    model = fashion_cnn()
    optimiser = torch.optim.Adam(model.parameters(), 1e-3)
    start = time.perf_counter()
    for batch in torch.randperm(len(labels)).split(BATCH):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(pictures[batch]), labels[batch]).backward()
        optimiser.step()
    return time.perf_counter() - start


def exported_step(folder: Path) -> dict[str, float]:
    """The mean over an epoch of the network and the examples that `export --pytorch` has written."""
    sys.path.insert(0, str(folder))
    import model
    from safetensors.torch import load_file

    net, data = model.load().train(), load_file(folder / "data.safetensors")
    optimiser = torch.optim.Adam(net.parameters(), 3e-3)
    batches = list(zip(data["training_inputs"].split(32), data["training_targets"].split(32), strict=True))
    start = time.perf_counter()
    for inputs, targets in batches:
        optimiser.zero_grad()
        nn.functional.cross_entropy(net(inputs).flatten(0, 1), targets.flatten()).backward()
        optimiser.step()
    return {"seconds": (time.perf_counter() - start) / len(batches), "steps": len(batches)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="to export into, or with Fashion-MNIST's files")
    parser.add_argument("--export", metavar="MODEL")
    parser.add_argument("--exported", action="store_true", help="time a step of the model in the folder")
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(arguments.threads)
    torch.backends.mha.set_fastpath_enabled(False)
    if arguments.export:
        export(arguments.export, arguments.folder)
    elif arguments.exported:
        print(json.dumps(exported_step(arguments.folder)))
    else:
        print(json.dumps({"seconds": epoch_seconds(arguments.folder)}))


if __name__ == "__main__":
    main()
