import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ._arguments import FilePath, as_examples, as_json
from ._engine import core


@dataclass(frozen=True)
class Recipe:
    """Steps to carry out again on another model, and what has to hold after them."""

    steps: tuple[Mapping[str, Any], ...] = ()
    assertions: Mapping[str, Any] = field(default_factory=dict)

    @staticmethod
    def load(path: FilePath) -> "Recipe":
        text = Path(path).read_text(encoding="utf-8-sig")
        core.python_of(text)  # refuses what is no recipe
        held = json.loads(text)
        return Recipe(tuple(held["steps"]), held.get("assert", {}))

    def asserting(
        self,
        *,
        no_problems: bool | None = None,
        max_peak_bytes: int | None = None,
        min_sqnr_db: float | None = None,
        data: Any = None,
    ) -> "Recipe":
        """Agreement is measured on `data`, or on what the last `quantize` held out, or else on random inputs."""
        wanted = {"no_problems": no_problems, "max_peak_bytes": max_peak_bytes, "min_sqnr_db": min_sqnr_db}
        given: dict[str, Any] = {key: value for key, value in wanted.items() if value is not None}
        if data is not None:
            given["data"] = as_examples(data, "")
        return replace(self, assertions={**self.assertions, **given})

    def to_json(self) -> str:
        steps = ",\n".join(f"    {as_json(step)}" for step in self.steps)
        return (
            f'{{\n  "tensorloom_recipe": 1,\n  "steps": [\n{steps}\n  ],\n  "assert": {as_json(self.assertions)}\n}}\n'
        )

    def to_python(self) -> str:
        return core.python_of(self.to_json())

    def save(self, path: FilePath) -> None:
        Path(path).write_bytes(self.to_json().encode())
