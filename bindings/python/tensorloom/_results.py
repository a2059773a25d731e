from dataclasses import dataclass
from typing import Any

from ._engine import core


class Schedule(dict[str, Any]):
    """The keys of `tensorloom-cli schedule`. A notebook draws it as a timeline."""

    def _repr_svg_(self) -> str:
        bars = [
            (bar["tensor"], bar["first_step"], bar["last_step"], bar["offset"], bar["bytes"]) for bar in self["buffers"]
        ]
        return core.timeline(bars, [step["live_bytes"] for step in self["steps"]])


@dataclass(frozen=True)
class Epoch:
    """An accuracy is None where the targets are no classes."""

    loss: float
    accuracy: float | None
    held_out_loss: float | None
    held_out_accuracy: float | None


@dataclass(frozen=True)
class Generated:
    tokens: list[int]  # the new ones
    text: str | None  # with the prompt, where there is a tokenizer
