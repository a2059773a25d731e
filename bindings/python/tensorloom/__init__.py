"""Read, edit, run, train and shrink ONNX models. `load` gives a Model, and every edit is one of its methods."""

from ._engine import core as _engine_core
from ._model import Model, example, from_torch, load
from ._recipe import Recipe
from ._results import Epoch, Generated, Schedule

Error = _engine_core.Error
__version__ = _engine_core.version
__all__ = ["Epoch", "Error", "Generated", "Model", "Recipe", "Schedule", "example", "from_torch", "load"]
