"""A copy of a Python environment for each run, so that nothing passes from one run to the next."""

import copy
import io
import pickle
import random
import sys
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
import numpy as np

from pyrltab.embedding.compiled_env import CompiledEnv

GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


class Copier:
    """Pickles an environment once, and unpickles it for each run.

    `copy.deepcopy` would not do: a function that it meets goes on using the original through its closure.
    """

    def __init__(self, env: Any) -> None:
        buffer = io.BytesIO()
        pickler = _Pickler(buffer)
        try:
            pickler.dump(env)
        except Exception as error:
            raise TypeError(
                f"each run needs an environment of its own, but {type(env).__name__} cannot be copied: "
                f"{error}. Pass a function that makes one, as in lambda seed: ..."
            ) from error
        self._pickled, self._kept = buffer.getvalue(), pickler.kept

    def copy(self, seed: int | None) -> Any:
        """A seed restarts its generators. Otherwise one that `reset` ignores would repeat in each run."""
        made: dict[int, Any] = {}

        def restore(key: int) -> Any:
            if key not in made:
                kept = self._kept[key]
                is_shared = isinstance(kept, type | np.ndarray)
                made[key] = kept if is_shared else _restarted(copy.deepcopy(kept), seed, len(made))
            return made[key]

        unpickler = type("Unpickler", (pickle.Unpickler,), {"persistent_load": staticmethod(restore)})
        return unpickler(io.BytesIO(self._pickled)).load()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Leaves out classes and read-only arrays, which copies share, and what `Copier.copy` copies itself."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.kept: dict[int, Any] = {}

    def persistent_id(self, item: Any) -> int | None:
        is_constant = isinstance(item, np.ndarray) and item.flags.owndata and not item.flags.writeable
        if is_constant or isinstance(item, (type, CompiledEnv, *GENERATORS)):
            return id(self.kept.setdefault(id(item), item))
        return None

    def reducer_override(self, item: Any) -> Any:
        return whole_state(item) or super().reducer_override(item)


def whole_state(item: Any) -> tuple[Any, ...] | None:
    """Gymnasium's EzPickle keeps only a constructor's arguments, and would lose any later change."""
    utilities = sys.modules.get("gymnasium.utils")
    if utilities is None or not isinstance(item, utilities.EzPickle):
        return None
    return object.__new__, (type(item),), vars(item), None, None, _set_attributes


def _set_attributes(item: Any, attributes: dict[str, Any]) -> None:
    vars(item).update(attributes)


def _restarted(item: Any, seed: int | None, number: int) -> Any:
    if seed is None or not isinstance(item, GENERATORS):
        return item
    entropy = np.random.SeedSequence([seed, number])
    if isinstance(item, np.random.Generator):
        item.bit_generator.state = type(item.bit_generator)(entropy).state
    elif isinstance(item, np.random.RandomState):
        item.seed(entropy.generate_state(4))
    else:
        item.seed(entropy.generate_state(4).astype("<u4").tobytes())
    return item
