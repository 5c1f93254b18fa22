"""What the weights that a trainer has loaded mean for the imported models that it traces.

A weight that a model does not train is a constant of the graph. If one was loaded, it has to be a
frozen parameter instead. Whose it is shows only once all the models of a trace are known, so that
trace is then made again.
"""

from collections.abc import Container, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from surd._arrays import Array, as_result
from surd._dtypes import is_float
from surd._errors import BadNameError, located
from surd._model import Model

Kept = dict[Hashable, set[str]]  # the names of frozen weights, by Model._key


def _owners(models: Sequence[Model], name: str) -> list[Model]:
    """A model that trains nothing, such as a teacher, gives way to one that trains."""
    stem = name.rpartition(".")[0]  # of LoRA's factor, or an untied copy
    found = [model for model in models if name in model.weights or stem in model.weights]
    return [model for model in found if model._trains_anything] or found


def _is_changed(model: Model, name: str, tensor: Array) -> bool:
    own: Any = as_result(tensor)
    return not isinstance(own, np.ndarray) or not np.array_equal(own, model.weights[name])


def check_arrays(models: Sequence[Model], names: Sequence[str], record: Mapping[str, str]) -> None:
    """An array need suit only one of the models that it may be for."""
    problems = {model: model._problem_with(names, record) for model in models}
    for name in names:
        own = [problems[model] for model in _owners(models, name)]
        if own and (first := own[0]) and all(own):
            raise first


def to_keep(
    models: Sequence[Model],
    undeclared: Mapping[str, Array],
    in_checkpoint: Container[str] = (),
    *,
    is_loss: bool = True,
) -> Kept:
    """Outside the loss, there is no telling a teacher from the model that was trained."""
    kept: Kept = {}
    for name, tensor in undeclared.items():
        owners = [model for model in _owners(models, name) if name in model.weights]
        if not owners or not is_float(tensor._describe()[0]):
            continue
        if name not in in_checkpoint and not any(_is_changed(m, name, tensor) for m in owners):
            continue
        if len(owners) > 1:
            problem = f"the loaded {name!r} may be for any of {len(owners)} models"
            raise located(BadNameError, f"{problem}; leave it out, and give it in `weights`")
        if not is_loss and not owners[0]._trains_anything:
            problem = f"the loaded {name!r} may not be for this model, which trains nothing"
            raise located(BadNameError, f"{problem}; evaluate the loss first, which tells")
        kept.setdefault(owners[0]._key, set()).add(name)
    return kept


def recorded_model(models: Sequence[Model]) -> Model | None:
    """The one whose LoRA and ties a checkpoint records, if that is clear."""
    found = [model for model in models if model._record and model._trains_anything]
    return found[0] if len(found) == 1 else None
