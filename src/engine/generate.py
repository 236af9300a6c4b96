"""Fill in the engine's templates, src/**/*.in, from the declarations in pyrltab/_registry."""

import importlib.util
import math
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from Cython import Tempita

C_TYPES = {"f8": "double", "i8": "int64_t", "i4": "int32_t", "u8": "uint64_t", "u1": "uint8_t", "?": "bint"}


def generate(folder: Path) -> None:
    """A file that has not changed keeps its date, so that nothing is compiled again without need."""
    registry = _load(Path("pyrltab/_registry/__init__.py"))
    names: dict[str, Any] = {
        "RULES": list(registry.RULES.values()),
        "EXPLORERS": list(registry.EXPLORERS.values()),
        "FAMILIES": registry.FAMILIES,
    }
    for helper in constant, any_of, by, having, users_of, c_type, literal, each, records:
        names[helper.__name__] = helper
    folder.mkdir(parents=True, exist_ok=True)
    for template in Path("src").rglob("*.in"):
        text = Tempita.sub(template.read_text(), __name=str(template), **names)
        if not (target := folder / template.stem).exists() or target.read_text() != text:
            target.write_text(text)


def _load(path: Path) -> Any:
    """Importing it as a part of pyrltab would need the extensions that are being built."""
    spec = importlib.util.spec_from_file_location("pyrltab_registry", path)
    assert spec is not None and spec.loader is not None  # noqa: PT018
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def constant(*words: str) -> str:
    return "_".join(words).upper().replace("-", "_")


def any_of(variable: str, declared: Iterable[Any]) -> str:
    """The test that a variable is one of these rules or explorers."""
    return " or ".join(f"{variable} == {constant(one.name, variable)}" for one in declared) or "False"


def by(attribute: str, declared: Iterable[Any]) -> list[tuple[str, list[Any]]]:
    """The rules or explorers that give each value to an attribute, leaving out those that give none."""
    groups: dict[str, list[Any]] = {}
    for one in declared:
        if value := getattr(one, attribute):
            groups.setdefault(value, []).append(one)
    return list(groups.items())


def having(attribute: str, declared: Iterable[Any]) -> list[Any]:
    return [one for one in declared if getattr(one, attribute)]


def users_of(family: Any, declared: Iterable[Any]) -> list[Any]:
    return [one for one in declared if family in one.families]


def c_type(field: Any, *, in_array: bool = False) -> str:
    if not isinstance(field.type, str):
        return str(field.type.name)
    return "uint8_t" if in_array and field.type == "?" else C_TYPES[field.type]


def literal(value: float) -> str:
    return "NAN" if math.isnan(value) else repr(value)


def each(families: Iterable[Any], part: str) -> Iterator[tuple[Any, str]]:
    """Each of the families' "params", "counters" or "arrays", with its path from the `Agent` struct."""
    for family in families:
        for field in getattr(family, part):
            for leaf in field.leaves() if part == "counters" else [field]:
                yield leaf, ".".join(filter(None, (family.name, leaf.member or leaf.key)))


def records(families: Iterable[Any]) -> Iterable[Any]:
    types = (field.type for family in families for field in (*family.counters, *family.arrays))
    return {kind.name: kind for kind in types if not isinstance(kind, str)}.values()
