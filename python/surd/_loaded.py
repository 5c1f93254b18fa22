"""What the weights that a trainer has loaded mean for the imported models that it traces.

A weight that a model does not train is a constant of the graph. If one was loaded, it has to be a
frozen parameter instead. Whose it is shows only once all the models of a trace are known, so that
trace is then made again.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from surd._arrays import Array, as_result
from surd._dtypes import is_float
from surd._errors import BadNameError, located
from surd._model import FACTORS, Model

Kept = dict[Hashable, set[str]]  # the names of frozen weights, by Model._key


def _is_changed(model: Model, name: str, tensor: Array) -> bool:
    own: Any = as_result(tensor)
    return not isinstance(own, np.ndarray) or not np.array_equal(own, model.weights[name])


def check_arrays(models: Sequence[Model], names: Iterable[str], record: Mapping[str, str]) -> None:
    """An array need suit only one of the models that it may be for."""
    for name in names:
        weight = name.rpartition(".")[0] if name.endswith(FACTORS) else name
        problems = [m._problem_with(name, record) for m in models if weight in m.weights]
        if problems and (first := problems[0]) and all(problems):
            raise first


def to_keep(
    models: Sequence[Model], undeclared: Mapping[str, Array], is_checkpoint: Callable[[str], bool]
) -> Kept:
    """A model that trains nothing, such as a teacher, gives way to one that trains."""
    kept: Kept = {}
    training = [model for model in models if model._trains_anything]
    for name, tensor in undeclared.items():
        owners = [m for m in training if name in m.weights] or [
            m for m in models if name in m.weights
        ]
        if not owners or not is_float(tensor._describe()[0]):
            continue
        if len(owners) > 1:
            problem = f"the loaded {name!r} may be for any of {len(owners)} models"
            raise located(BadNameError, f"{problem}; leave it out, and give it in `weights`")
        if is_checkpoint(name) or _is_changed(owners[0], name, tensor):
            kept.setdefault(owners[0]._key, set()).add(name)
    return kept
