"""A digest of all that defines a simulator: its state, its code, and the globals that the code reads.

A pickle would not do. It names code without holding it, and its bytes differ from one process to the next.
"""

import copyreg
import dis
import hashlib
import importlib
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np

from pyrltab.models.compiled_env import CompiledEnv
from pyrltab.models.restoring import GENERATORS

# Code from these is known by its name and version. Gymnasium's own environments are read like a user's.
LIBRARIES = sys.stdlib_module_names | {
    *("gymnasium", "matplotlib", "numba", "numpy", "pandas", "pygame", "pyrltab", "scipy"),
}
INDIRECT = frozenset(("globals", "exec", "environ", "getenv"))
PLAIN = (type(None), type(...), bool, int, float, complex, bytes, range)
# What Python keeps in a class or a module that has no effect on what it does.
BOOKKEEPING = {
    *("__annotate_func__", "__annotations__", "__annotations_cache__", "__builtins__", "__cached__"),
    *("__dataclass_fields__", "__dataclass_params__", "__dict__", "__doc__", "__file__", "__firstlineno__"),
    *("__loader__", "__module__", "__orig_bases__", "__parameters__", "__path__", "__slotnames__"),
    *("__spec__", "__warningregistry__", "__weakref__", "_abc_impl"),
}


def definition(item: Any) -> str:
    """Raises TypeError if some part, such as machine code or a connection, cannot be read."""
    digest, seen, waiting = hashlib.sha256(), dict[int, tuple[int, Any]](), [item]
    while waiting:
        item = waiting.pop()
        if type(item) in PLAIN:
            digest.update(f"{item!r};".encode())
        elif type(item) is str:
            digest.update(f"{item!r}{_file_digest(item)};".encode(errors="backslashreplace"))
        elif type(item) in (tuple, list):
            digest.update(f"{type(item).__name__} {len(item)};".encode())
            waiting += item if type(item) is tuple or _is_new(item, seen) else [seen[id(item)][0]]
        elif _is_new(item, seen):
            waiting.append(tuple(_parts(item)))
        else:
            digest.update(f"again {seen[id(item)][0]};".encode())
    return digest.hexdigest()


def _is_new(item: Any, seen: dict[int, tuple[int, Any]]) -> bool:
    """Each item is kept, so that no other can take its id."""
    count = len(seen)
    return seen.setdefault(id(item), (count, item))[0] == count


def _file_digest(name: str) -> str:
    """A simulator that holds the name of a file may read it as it runs."""
    if not ("." in name or os.sep in name) or not os.path.isfile(name):
        return ""
    with open(name, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _library(module: str | None) -> str | None:
    """The name and version of a library's module, or None for any other."""
    top = (module or "").partition(".")[0]
    if top not in LIBRARIES or f"{module}.".startswith("gymnasium.envs.toy_text."):
        return None
    # Our own releases keep their results.
    return f"{module} {'' if top == 'pyrltab' else getattr(sys.modules.get(top), '__version__', '')}"


def _parts(item: Any) -> Iterator[Any]:
    if isinstance(item, (*GENERATORS, np.random.Generator, logging.Logger)):
        yield type(item)  # each run restarts a generator
    elif type(item) in (dict, MappingProxyType):
        yield from item.items()
    elif type(item) in (set, frozenset):
        yield from sorted(map(definition, item))
    elif type(item) is np.ndarray and not item.dtype.hasobject:
        yield from (str(item.dtype), item.shape, hashlib.sha256(item.tobytes()).digest())
    elif isinstance(item, PurePath):
        yield os.fspath(item)
    elif isinstance(item, ModuleType):
        yield _library(item.__name__) or (_machine_code(item.__name__), *_members(item))
    elif isinstance(item, type):
        yield from _class_parts(item)
    elif isinstance(item, FunctionType):
        yield from _function_parts(item)
    elif isinstance(item, CodeType):
        yield from (item.co_code, item.co_consts, item.co_names, item.co_varnames, item.co_exceptiontable)
    elif isinstance(item, property | cached_property):
        yield (item.fget, item.fset) if isinstance(item, property) else item.func
    elif isinstance(item, CompiledEnv):
        yield {name: part for name, part in vars(item).items() if name not in ("_functions", "_run")}
    elif _library(type(item).__module__) and hasattr(item, "__wrapped__"):  # Numba's, lru_cache, staticmethod
        yield from (type(item), item.__wrapped__)
    elif hasattr(item, "_ezpickle_args"):  # Gymnasium pickles only these, and would miss any later change
        yield from (type(item), vars(item))
    elif hasattr(item, "__self__") and hasattr(item, "__func__"):
        yield from (item.__self__, item.__func__)
    else:
        yield from _pickled_parts(item)


def _pickled_parts(item: Any) -> Iterator[Any]:
    reduce = copyreg.dispatch_table.get(type(item), lambda item: item.__reduce_ex__(4))
    try:
        reduced = reduce(item)
    except Exception as error:
        raise TypeError(f"it holds a {type(item).__name__}, which cannot be read") from error
    if isinstance(reduced, str):  # a built-in function, known by its name
        module = getattr(item, "__module__", None)
        yield from (reduced, _library(module) or _machine_code(module))
    else:
        yield from (tuple(part) if isinstance(part, Iterator) else part for part in reduced)


def _machine_code(module: str | None) -> str:
    file = getattr(sys.modules.get(module or ""), "__file__", None) or ""
    return _file_digest(file) if Path(file).suffix in (".so", ".pyd") else ""


def _members(owner: Any) -> list[tuple[str, Any]]:
    return sorted(pair for pair in vars(owner).items() if pair[0] not in BOOKKEEPING)


def _class_parts(kind: type) -> Iterator[Any]:
    yield from (kind.__qualname__, kind.__bases__)
    if library := _library(kind.__module__):
        # Only a method that someone put in the place of the library's can differ.
        yield library
        functions = (member for _, member in _members(kind) if isinstance(member, FunctionType))
        yield from (own for own in functions if not _library(own.__globals__.get("__name__")))
    else:
        yield _machine_code(kind.__module__)
        yield from _members(kind)


def _function_parts(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # it is still empty
            yield cell.cell_contents
    if library := _library(function.__globals__.get("__name__")):
        yield from (library, function.__qualname__)
        return
    yield from (function.__code__, function.__defaults__, function.__kwdefaults__, vars(function))
    steps = list(_instructions(function.__code__))
    names = sorted({step.argval for step in steps if step.opcode in dis.hasname})
    if unseen := INDIRECT.intersection(names):
        raise TypeError(f"{function.__qualname__} uses {min(unseen)}, so what it reads cannot be seen")
    used = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    found = [(name, function.__globals__[name]) for name in sorted(used & function.__globals__.keys())]
    for name in (step.argval for step in steps if step.opname == "IMPORT_NAME" and not _library(step.argval)):
        package = function.__globals__.get("__package__")
        for spelling in (name, f".{name}"):
            with suppress(ImportError, TypeError, ValueError):
                found.append((name, importlib.import_module(spelling, package)))
    modules = set[int]()
    for name, value in found:  # grows as it is read
        if not isinstance(value, ModuleType) or _library(value.__name__):
            yield name, value
        elif id(value) not in modules:  # of a user's module: its data, and the code that is named here
            modules.add(id(value))
            found += [pair for pair in _members(value) if pair[0] in names or _is_data(pair[1])]


def _is_data(value: Any) -> bool:
    return not (callable(value) or isinstance(value, ModuleType))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
