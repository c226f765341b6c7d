"""All that an agent has learnt, as named arrays. Nothing is pickled."""

from typing import Any, Protocol, runtime_checkable

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.save_util import recursive_getattr

from ..backend import Arrays, nest, unnest
from ..errors import InputError
from ..nets.state import from_arrays, to_arrays


@runtime_checkable
class Stateful(Protocol):
    def state(self) -> Arrays: ...

    def load_state(self, state: Arrays) -> None: ...


class Checkpoint:
    """Covers `others`, the model's networks and optimisers, and its attributes that are numbers or `Stateful`."""

    def __init__(self, model: BaseAlgorithm, identity: str, others: dict[str, Stateful]) -> None:
        self._model, self._others, self._identity = model, others, np.frombuffer(identity.encode(), np.uint8)

    def state(self) -> Arrays:
        numbers = {name: np.array(value) for name, value in vars(self._model).items() if type(value) in (int, float)}
        state = nest("numbers", numbers) | {"identity": self._identity}
        for name, part in self._parts().items():
            state |= nest(name, part.state() if isinstance(part, Stateful) else to_arrays(part))
        return state

    def load_state(self, state: Arrays) -> None:
        try:
            if not np.array_equal(state["identity"], self._identity):
                stored, own = (identity.tobytes().decode() for identity in (state["identity"], self._identity))
                raise InputError(f"the checkpoint holds {stored}, but the run now has {own}")
            vars(self._model).update({name: number.item() for name, number in unnest("numbers", state).items()})
            for name, part in self._parts().items():
                arrays = unnest(name, state)
                part.load_state(arrays) if isinstance(part, Stateful) else from_arrays(part, arrays)
        except (LookupError, RuntimeError) as error:
            raise InputError(f"the checkpoint does not fit the run's settings: {error!r:.200}") from error

    def _parts(self) -> dict[str, Any]:
        model = self._model
        tensors = {name: recursive_getattr(model, name) for name in model._get_torch_save_params()[0]}
        # By class, as an env wrapper would pass the question on to what it wraps.
        own = {name: value for name, value in vars(model).items() if issubclass(type(value), Stateful)}
        return tensors | own | self._others
