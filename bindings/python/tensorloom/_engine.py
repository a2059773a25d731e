"""Loads the engine."""

import os

# OpenMP reads this as it is loaded. Its long spins make runs many times slower beside another busy thread pool.
_shortens_spins = not {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"} & os.environ.keys()
if _shortens_spins:
    os.environ["GOMP_SPINCOUNT"] = "3000"
try:
    from . import _core as core
finally:
    if _shortens_spins:
        del os.environ["GOMP_SPINCOUNT"]

__all__ = ["core"]
