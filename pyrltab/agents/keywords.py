"""An agent's keywords are annotated class attributes, which editors read as they do a dataclass's fields.

A real dataclass would not do: some keywords, such as `legal`, share a name with what the agent has learned.
"""

import inspect
from typing import Any, NamedTuple, TypeVar, dataclass_transform

Kind = TypeVar("Kind", bound=type)
REQUIRED = inspect.Parameter.empty


class _Keyword(NamedTuple):
    default: Any
    alias: str | None = None
    init: bool = True


def keyword(*, default: Any = REQUIRED, alias: str | None = None, init: bool = True) -> Any:
    """A keyword that is called `alias` and not after its attribute; or with `init=False`, no keyword."""
    return _Keyword(default, alias, init)


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(keyword,))
def with_keywords(kind: Kind) -> Kind:
    """Give a class an `__init__` that takes its keywords and its bases', and passes them to `_configure`."""
    own: dict[str, inspect.Parameter | None] = {}
    for name, annotation in inspect.get_annotations(kind).items():
        found = vars(kind).get(name, REQUIRED)
        if isinstance(found, _Keyword):
            delattr(kind, name)
        elif name.startswith("_"):
            continue
        default, alias, init = found if isinstance(found, _Keyword) else _Keyword(found)
        if not (init or alias or default is REQUIRED):  # or a base's default would show through
            setattr(kind, name, default)
        name = alias or name
        parameter = inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
        )
        own[name] = parameter if init else None
    kind._own_keywords = own  # type: ignore[attr-defined]

    merged: dict[str, inspect.Parameter | None] = {}
    for base in kind.__mro__:
        for name, inherited in vars(base).get("_own_keywords", {}).items():
            merged.setdefault(name, inherited)
    parameters = list(filter(None, (merged.pop("gamma"), merged.pop("alpha"), *merged.values())))
    defaults = {parameter.name: parameter.default for parameter in parameters}

    def __init__(self: Any, **given: Any) -> None:
        options = defaults | given
        if len(options) > len(defaults):
            raise self._unknown_keyword(min(given.keys() - defaults.keys()), list(defaults))
        if options.get("gamma") is REQUIRED:
            raise TypeError(f"{type(self).__name__}() is missing the keyword gamma, the discount from 0 to 1")
        if options.get("horizon") is REQUIRED:
            raise TypeError(
                f"{type(self).__name__}() is missing the keyword horizon, the steps in an episode"
            )
        self._configure(options)

    this = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    __init__.__signature__ = inspect.Signature([this, *parameters])  # type: ignore[attr-defined]
    __init__.__qualname__ = f"{kind.__qualname__}.__init__"
    kind.__init__ = __init__  # type: ignore[misc]
    return kind
