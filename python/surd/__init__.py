"""A differentiable tensor engine, for NumPy arrays.

>>> surd.grad(lambda x: surd.sum(surd.sqrt(x)))(np.array([4.0]))
array([0.25])

jit, grad, value_and_grad, jvp, vjp, jacobian and hessian trace a Python function into a graph, and
compile it for the CPU or a GPU. Outside them an operator runs at once.
"""

import typing as _typing

import numpy as _np

from surd import _dtypes, _errors, _library, _native, _tracing, _tree
from surd._apply import asarray as asarray
from surd._arrays import Array as Array
from surd._arrays import device_put as device_put
from surd._arrays import devices as devices
from surd._arrays import from_dlpack as from_dlpack
from surd._derivatives import custom_gradient as custom_gradient
from surd._derivatives import grad as grad
from surd._derivatives import hessian as hessian
from surd._derivatives import jacobian as jacobian
from surd._derivatives import jvp as jvp
from surd._derivatives import value_and_grad as value_and_grad
from surd._derivatives import vjp as vjp
from surd._errors import *  # noqa: F403
from surd._function import Function as Function
from surd._function import clear_caches as clear_caches
from surd._function import jit as jit
from surd._function import training as training
from surd._mapping import vmap as vmap
from surd._operators import *  # noqa: F403
from surd._parallel import Group as Group
from surd._parallel import world as world
from surd._random import seed as seed
from surd._tracing import Traced as Traced
from surd._tree import tree_leaves as tree_leaves
from surd._tree import tree_map as tree_map

__version__: str = _library.version().decode()
array = asarray
pi, inf, nan, newaxis = _np.pi, _np.inf, _np.nan, None
int8, int16, int32, int64 = _np.int8, _np.int16, _np.int32, _np.int64
uint8, uint16, uint32, uint64 = _np.uint8, _np.uint16, _np.uint32, _np.uint64
bool_, float16, float32, float64 = _np.bool_, _np.float16, _np.float32, _np.float64
bfloat16 = "bfloat16"

_native.configure(
    _errors.from_status, _np.ndarray, _dtypes.CODES, Array, _tree.unflatten, _tracing.thread
)
for _public in (Array, Function, Traced, *(getattr(_errors, name) for name in _errors.__all__)):
    _public.__module__ = __name__

# These are imported when they are first used.
_LATER = {
    "_files": ("load", "load_metadata", "save"),
    "_fit": ("Fit", "fit"),
    "_model": ("Model",),
    "_optimizers": ("Optimizer", "Schedule"),
    "_solve": ("Solution", "lbfgs", "least_squares"),
    "_state": ("param", "state", "update"),
    "_trainer": ("Trainer",),
}
if _typing.TYPE_CHECKING:
    from surd._files import load as load
    from surd._files import load_metadata as load_metadata
    from surd._files import save as save
    from surd._fit import Fit as Fit
    from surd._fit import fit as fit
    from surd._model import Model as Model
    from surd._optimizers import Optimizer as Optimizer
    from surd._optimizers import Schedule as Schedule
    from surd._solve import Solution as Solution
    from surd._solve import lbfgs as lbfgs
    from surd._solve import least_squares as least_squares
    from surd._state import param as param
    from surd._state import state as state
    from surd._state import update as update
    from surd._trainer import Trainer as Trainer
else:

    def __getattr__(name: str) -> object:
        import importlib

        for module, names in _LATER.items():
            if name in names:
                globals()[name] = getattr(importlib.import_module(f"surd.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module 'surd' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *(name for names in _LATER.values() for name in names)})
