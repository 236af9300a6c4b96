"""Put a Python environment back as it was given, so that nothing passes from one run to the next.

It is restored in place. A copy would lose what ties its parts together: an object that its code compares
with a global, an array that views another, a function that holds the original in its closure.
"""

import copy
import logging
import random
import threading
from collections import deque
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from operator import is_
from types import (
    BuiltinFunctionType,
    CellType,
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from pyrltab._models import AliasTable
from pyrltab.models.labels import Labels

HEAP_TYPE = 1 << 9  # the flag of a class that was made at run time
BLOCK = 256  # containers that are checked for changes in one pass
GENERATORS = (np.random.BitGenerator, np.random.RandomState, random.Random)
UNCHANGING = (
    *(type(None), int, float, complex, str, bytes, range, np.number, np.bool_, np.dtype, type, ModuleType),
    *(logging.Logger, type(threading.Lock()), type(threading.RLock()), random.SystemRandom),
    *(Labels, AliasTable),
    np.random.SeedSequence,  # it goes on counting its children, so that each run spawns others
)


class EnvSnapshot:
    """What an object holds, however deep. Global and class variables are no part of it."""

    def __init__(self, env: Any) -> None:
        self._seen: dict[int, Any] = {}
        self._contents: list[tuple[Any, Any]] = []
        self._attributes: list[tuple[Any, dict[str, Any], dict[Any, Any]]] = []
        self._generators: list[tuple[Any, Any]] = []
        self._opaque: list[Any] = []  # compiled objects, which cannot be restored and are copied instead
        self._root, self._fixed = env, {id(env)}  # a copy cannot take the place of these
        waiting = [env]
        while waiting:
            item = waiting.pop()
            if not isinstance(item, UNCHANGING) and id(item) not in self._seen:
                self._seen[id(item)] = item
                waiting += self._note(item)
        self._blocks = self._plain_blocks()
        try:
            self._check_copies(self._copies())
        except Exception as error:
            raise TypeError(
                f"each run must begin with the environment as it was given, but this {type(env).__name__} "
                f"cannot be put back: {error}. Pass a function that makes one, as in lambda seed: ..."
            ) from error

    @contextmanager
    def one_run(self, seed: int | None) -> Iterator[None]:
        """A seed restarts the generators. Otherwise one that `reset` ignores would repeat in every run."""
        try:
            if self._opaque:
                self._restore(self._copies())
            for number, (generator, _) in enumerate(self._generators if seed is not None else ()):
                _restart(generator, np.random.SeedSequence([seed or 0, number]))
            yield
        finally:
            self._restore({})

    def _note(self, item: Any) -> list[Any]:
        """Record an item, and return what it holds."""
        if isinstance(item, GENERATORS):
            self._generators.append((item, _state_of(item)))
            return []
        if isinstance(item, np.random.Generator):
            return [item.bit_generator]
        if isinstance(item, MethodType | BuiltinFunctionType | MethodWrapperType):
            return self._fix([item.__self__])
        held: list[Any] = []
        if isinstance(item, FunctionType):
            held += [*(item.__closure__ or ()), item.__defaults__, item.__kwdefaults__]
        elif isinstance(item, partial):
            held += [item.func, item.args, item.keywords]
        elif isinstance(item, tuple | frozenset):
            held += self._fix(list(item))
        elif isinstance(item, MappingProxyType):
            held += self._fix([*item, *item.values()])
        elif isinstance(item, np.void):  # a row that views its array
            held.append(item.base)
        elif isinstance(item, np.ndarray):
            held += self._fix(list(item.flat)) if item.dtype == object else ()
            self._contents += [(item, item.copy())] if item.flags.writeable else ()
        elif isinstance(item, CellType):
            with suppress(ValueError):  # it is still empty
                held.append(item.cell_contents)
                self._contents.append((item, item.cell_contents))
        elif isinstance(item, dict):
            self._contents.append((item, list(item.items())))
            held += [*self._fix(list(item)), *item.values()]
        elif isinstance(item, list | deque | set):
            self._contents.append((item, list(item)))
            held += item
        elif _is_compiled(item) or (item is not self._root and hasattr(type(item), "__deepcopy__")):
            self._opaque += [] if callable(item) else [item]  # a compiled function stays as it is
            return []
        attributes, slots = dict(getattr(item, "__dict__", {})), dict(_slots(item))
        if attributes or slots or hasattr(item, "__dict__"):
            self._attributes.append((item, attributes, slots))
        return [*held, *attributes.values(), *slots.values()]

    def _fix(self, items: list[Any]) -> list[Any]:
        self._fixed.update(map(id, items))
        return items

    def _plain_blocks(self) -> list["_Containers"]:
        """Take out the lists and dicts that need no copy. A large, fixed table is mostly these."""
        opaque = set(map(id, self._opaque))
        plain: list[tuple[Any, Any]] = []
        others: list[tuple[Any, Any]] = []
        for entry in self._contents:
            item = entry[0]
            is_plain = type(item) in (list, dict) and opaque.isdisjoint(map(id, _members([item])))
            (plain if is_plain else others).append(entry)
        self._contents = others
        return [_Containers(plain[at : at + BLOCK]) for at in range(0, len(plain), BLOCK)]

    def _check_copies(self, copies: dict[int, Any]) -> None:
        arrays = [item for item, _ in self._contents if isinstance(item, np.ndarray)]
        for item in self._opaque:
            twin, name = copies[id(item)], type(item).__name__
            is_value = twin is item or (isinstance(item, Hashable) and twin == item)
            if id(item) in self._fixed and not is_value:
                raise ValueError(f"it holds a {name} where a copy cannot take its place")
            if hasattr(item, "to_numpy") and any(np.shares_memory(item.to_numpy(), own) for own in arrays):
                raise ValueError(f"it holds a {name} that views one of its arrays")

    def _copies(self) -> dict[int, Any]:
        """A new copy of each compiled object, by the id of the original."""
        opaque = set(map(id, self._opaque))
        memo = {key: item for key, item in self._seen.items() if key not in opaque}
        return {id(item): copy.deepcopy(item, memo) for item in self._opaque}

    def _restore(self, copies: dict[int, Any]) -> None:
        def own(value: Any) -> Any:
            return copies.get(id(value), value)

        changed = [block.entries for block in self._blocks if block.has_changed()]
        for item, contents in chain(self._contents, *changed):
            if isinstance(item, np.ndarray):
                np.copyto(item, contents)
            elif isinstance(item, CellType):
                item.cell_contents = own(contents)
            elif isinstance(item, dict):
                item.clear()
                for key, value in contents:
                    item[key] = own(value)
            else:
                item.clear()
                (item.update if isinstance(item, set) else item.extend)(map(own, contents))
        for item, attributes, slots in self._attributes:
            if hasattr(item, "__dict__"):
                vars(item).clear()
                vars(item).update({name: own(value) for name, value in attributes.items()})
            for slot, _ in _slots(item):
                slot.__delete__(item)
            for slot, value in slots.items():
                slot.__set__(item, own(value))
        for generator, state in self._generators:
            _set_state(generator, state)


class _Containers:
    def __init__(self, entries: list[tuple[Any, Any]]) -> None:
        self.entries, self._items = entries, [item for item, _ in entries]
        self._sizes, self._members = list(map(len, self._items)), list(_members(self._items))

    def has_changed(self) -> bool:
        is_alike = list(map(len, self._items)) == self._sizes
        return not (is_alike and all(map(is_, _members(self._items), self._members)))


def _members(containers: list[Any]) -> Iterator[Any]:
    return chain(*containers, *map(dict.values, filter(dict.__instancecheck__, containers)))


def _is_compiled(item: Any) -> bool:
    """Whether it may keep state outside its attributes."""
    bases = [] if type(item) is SimpleNamespace else type(item).__mro__[:-1]
    return any(
        not base.__flags__ & HEAP_TYPE or isinstance(vars(base).get("__new__"), BuiltinFunctionType)
        for base in bases
    )


def _slots(item: Any) -> list[tuple[Any, Any]]:
    found = []
    for base in type(item).__mro__:
        for member in vars(base).values() if "__slots__" in vars(base) else ():
            if isinstance(member, MemberDescriptorType):
                with suppress(AttributeError):  # it is still empty
                    found.append((member, member.__get__(item)))
    return found


def _state_of(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return generator.getstate()
    return (
        generator.get_state(legacy=False) if isinstance(generator, np.random.RandomState) else generator.state
    )


def _set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, random.Random):
        generator.setstate(state)
    elif isinstance(generator, np.random.RandomState):
        generator.set_state(state)
    else:
        generator.state = state


def _restart(generator: Any, entropy: np.random.SeedSequence) -> None:
    if isinstance(generator, random.Random):
        generator.seed(entropy.generate_state(4).astype("<u4").tobytes())
    elif isinstance(generator, np.random.RandomState):
        generator.seed(entropy.generate_state(4))
    else:
        generator.state = type(generator)(entropy).state
