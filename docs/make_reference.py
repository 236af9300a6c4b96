"""Write docs/api.md from the docstrings: python docs/make_reference.py"""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pyrltab as rl
from pyrltab.agents.control import DifferentialAgent

PAGE = Path(__file__).with_name("api.md")
SECTIONS = {
    "Agents": ("agents", "exploration", "schedules"),
    "Models": ("models",),
    "Built-in environments": ("envs", "games"),
    "Features": ("features",),
    "Exact answers": ("solvers",),
    "Logged data": ("logs",),
    "Sweeps": ("sweeps",),
    "Plots": ("plots",),
    "Loading": ("loading",),
    "Errors and warnings": ("errors",),
}
BASES = (rl.Agent, rl.PredictionAgent, rl.ControlAgent, DifferentialAgent)


def public_objects() -> dict[str, Any]:
    found: dict[str, Any] = {base.__name__: base for base in BASES}
    for name in rl.__all__:
        value = getattr(rl, name)
        members = {name: value}
        if inspect.ismodule(value):
            inner = getattr(value, "__all__", None) or [key for key in vars(value) if key[0] != "_"]
            members = {f"{name}.{key}": getattr(value, key) for key in sorted(inner)}
        found |= {f"rl.{key}": item for key, item in members.items() if callable(item) and item not in BASES}
    return found


def parameters(function: Any) -> str:
    """As the source has them, without annotations, so that every Python version prints the same."""
    try:
        if hasattr(function, "__signature__"):
            raise TypeError
        arguments = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0].args
    except (OSError, TypeError):  # compiled, or written by a dataclass
        signature = inspect.signature(function)
        bare = [item.replace(annotation=item.empty) for item in signature.parameters.values()]
        text = str(inspect.Signature(bare))[1:-1]
    else:
        for node in ast.walk(arguments):
            if isinstance(node, ast.arg):
                node.annotation = None
        text = ast.unparse(arguments)
    return "(" + re.sub(r"^(self|cls)(, /)?(, )?", "", text) + ")"


def prose(item: Any) -> str:
    """A docstring as Markdown: the entries under "Args:" and the like become a list."""
    text = re.sub(r"\n {8}", " ", inspect.cleandoc(item.__doc__ or ""))
    return re.sub(r"^ {4}([\w, ]+): ", r"- `\1`: ", text, flags=re.MULTILINE)


def members(kind: type, documented: set[Any]) -> Iterator[str]:
    owners = [owner for owner in kind.__mro__ if owner.__module__.startswith("pyrltab")]
    owners = owners[: next((at for at, owner in enumerate(owners) if at and owner in documented), None)]
    for name, member in {key: value for owner in owners[::-1] for key, value in vars(owner).items()}.items():
        is_property = isinstance(member, (property, cached_property))
        member = member if is_property else getattr(kind, name, None)
        if name[0] != "_" and (is_property or inspect.isroutine(member)) and member.__doc__:
            yield f"**`.{name}{'' if is_property else parameters(member)}`**\n{prose(member)}"


def reference() -> str:
    objects = public_objects()
    parts = ["# API reference", "Made from the docstrings by `python docs/make_reference.py`."]
    for title, packages in SECTIONS.items():
        parts.append(f"## {title}")
        for name, item in objects.items():
            if item.__module__.split(".")[1] in packages:
                is_class = inspect.isclass(item)
                is_built_by_users = not is_class or (
                    item not in BASES and (packages[0] == "envs" or is_configured(item))
                )
                call = parameters(item.__init__ if is_class else item) if is_built_by_users else ""
                parts += [f"### `{name}{call}`", prose(item)]
                parts += members(item, set(objects.values())) if is_class else ()
    return "\n\n".join(parts) + "\n"


def is_configured(kind: type) -> bool:
    modules = ("pyrltab.exploration", "pyrltab.schedules", "pyrltab.models.compiled_env")
    return issubclass(kind, rl.Agent) or (kind.__module__ in modules and kind is not rl.schedules.Schedule)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
