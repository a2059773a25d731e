"""Trains the model further, from its exported weights, and writes trained.safetensors.

python train.py
torchrun --nproc-per-node 2 train.py
"""

import math
import os
from itertools import count

import model
import torch
import torch.distributed as dist
import torch.nn.functional as F
from safetensors.torch import load_file, save_model

EPOCHS = 20
# Of all processes together.
BATCH = 32
RATE = 0.003
WARM_UP = 1
CLIP: float | None = None
PATIENCE: int | None = None
SEED = 0
SHIFTS = False
FLIPS = False
FROZEN: list[str] = []


def loss_of(net: torch.nn.Module, inputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    outputs = net(inputs)
    if isinstance(outputs, tuple):
        outputs = outputs[0]
    loss = F.cross_entropy(outputs, targets.long())
    return loss


def rate_at(step: int, steps: int) -> float:
    done = step / steps
    share = (1 + math.cos(math.pi * done)) / 2
    return RATE * share * min(1, (step + 1) / WARM_UP)


def augmented(pictures: torch.Tensor) -> torch.Tensor:
    for axis in (2, 3) if SHIFTS else ():
        size, most = pictures.shape[axis], max(1, pictures.shape[axis] // 8)
        places = (torch.arange(size) + torch.randint(-most, most + 1, (len(pictures), 1))).clamp(0, size - 1)
        places = places[:, None, :, None] if axis == 2 else places[:, None, None, :]
        pictures = pictures.gather(axis, places.expand_as(pictures).to(pictures.device))
    if FLIPS:
        pictures = torch.where(torch.rand_like(pictures[:, :1, :1, :1]) < 0.5, pictures.flip(3), pictures)
    return pictures


def main() -> None:
    rank, world = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    device = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(SEED + rank)
    data = load_file(model.FOLDER / "data.safetensors")

    def examples(part: str, rows: torch.Tensor) -> list[torch.Tensor]:
        both = [data[f"{part}_{name}"][rows].to(device) for name in ("inputs", "targets")]
        return [each / 255 if each.dtype == torch.uint8 else each for each in both]

    net = shared = model.load().to(device)
    for name in FROZEN:
        net.get_parameter(name).requires_grad_(False)
    if world > 1:
        dist.init_process_group("gloo" if device == "cpu" else "nccl")
        shared = torch.nn.parallel.DistributedDataParallel(net)
    parameters = [each for each in net.parameters() if each.requires_grad]
    optimiser = torch.optim.Adam(parameters, RATE)

    size, steps, best = len(data["training_inputs"]), count(), (math.inf, 0)
    shuffler = torch.Generator().manual_seed(SEED)
    for epoch in range(1, EPOCHS + 1):
        net.train()
        for name in FROZEN:  # a frozen norm keeps its statistics too
            net.get_submodule(name.rpartition(".")[0]).eval()
        order = torch.arange(size) if epoch == 1 else torch.randperm(size, generator=shuffler)
        for batch in (rows for rows in order.split(BATCH) if len(rows) >= world):
            step, own = next(steps), batch[rank::world]
            inputs, targets = examples("training", own)
            part = loss_of(shared, augmented(inputs), targets) * len(own) / len(batch)
            optimiser.zero_grad()
            (part * world).backward()  # the processes' gradients are averaged
            if CLIP:
                torch.nn.utils.clip_grad_norm_(parameters, CLIP)
            optimiser.param_groups[0]["lr"] = rate_at(step, EPOCHS * math.ceil(size / BATCH))
            optimiser.step()
            if step < 10:
                if world > 1:
                    dist.all_reduce(part.detach())
                if rank == 0:
                    print(f"step {step + 1}: loss {part.item():.6f}")

        net.eval()
        judged = "held_out" if "held_out_inputs" in data else "training"
        everyone = torch.arange(len(data[f"{judged}_inputs"]))
        with torch.no_grad():
            parts = [loss_of(net, *examples(judged, rows)) * len(rows) for rows in everyone.split(BATCH)]
        mean = torch.stack(parts).sum() / len(everyone)
        if world > 1:
            dist.broadcast(mean, 0)
        best = min(best, (mean.item(), epoch))
        if rank == 0:
            print(f"epoch {epoch}: {judged.replace('_', '-')} loss {mean.item():.6f}")
            if not PATIENCE or best[1] == epoch:
                save_model(net, model.FOLDER / "trained.safetensors")
        if PATIENCE and epoch - best[1] >= PATIENCE:
            break
    if world > 1:
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
