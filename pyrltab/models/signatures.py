"""The C signatures of environments and rules, and the check that a given function has one."""

import ctypes
from ctypes import POINTER, c_double, c_int32, c_int64, c_void_p
from typing import Any, NamedTuple

# Private prototypes: those on ctypes.pythonapi are shared with the whole process.
capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Signature(NamedTuple):
    """One of the function types of include/pyrltab.h, as each kind of caller spells it."""

    role: str
    c: str  # also the name of a capsule that holds such a function
    numba: str
    prototype: Any
    advice: str = "for a simulator written in Python, subclass rl.Env"

    def function(self, given: Any) -> Any:
        """A Numba cfunc, ctypes function or capsule as an instance of `prototype`. Keep `given` alive."""
        if type(given).__name__ == "PyCapsule":
            name = capsule_name(given)
            found, address = (name or b"").decode(errors="replace"), capsule_pointer(given, name)
        else:
            found, address = self._inspect(getattr(given, "ctypes", given), given)
        if _plainly(found) != _plainly(self.c):
            raise TypeError(f"{self.role} must have the signature {self.c!r}, not {found!r}")
        if not address:
            raise ValueError(f"{self.role} is a null pointer")
        return self.prototype(address)

    def _inspect(self, function: Any, given: Any) -> tuple[str, int | None]:
        if not isinstance(function, ctypes._CFuncPtr):  # type: ignore[attr-defined]
            raise TypeError(
                f"{self.role} must be a Numba cfunc, a ctypes function or a capsule, not {given!r}; "
                + self.advice
            )
        if function.argtypes is None:
            prototype = f"rl.CompiledEnv.{'BOX_' * (self in (BOX_RESET, BOX_STEP))}{self.role.upper()}"
            prototype += ".prototype((name, library))"
            raise TypeError(
                f"{self.role} has no argtypes, so its signature is unknown; if it is {self.c!r}, "
                + ("set its argtypes and restype" if self is RULE else f"pass {prototype}")
            )
        arguments = ", ".join(map(_spelling, function.argtypes))
        return f"{_spelling(function.restype)} ({arguments})", address_of(function)


def address_of(function: Any) -> int:
    """Where a ctypes function is; 0 for a null pointer."""
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def _plainly(signature: str) -> str:
    return signature.replace("const", "").replace(" ", "")


def _spelling(kind: Any) -> str:
    """A ctypes type as C writes it. Integers go by size, since `long` differs between systems."""
    code = getattr(kind, "_type_", None)
    if isinstance(code, type):
        return f"{_spelling(code)} *"
    if code == "P":
        return "void *"
    if code in ("b", "h", "i", "l", "q"):
        return f"int{8 * ctypes.sizeof(kind)}_t"
    return "void" if kind is None else str(getattr(kind, "__name__", kind)).removeprefix("c_")


_DOUBLES, _STATE = POINTER(c_double), POINTER(c_int64)

RESET = Signature(
    "reset",
    "int32_t (double *, double const *, int64_t *)",
    "int32(CPointer(float64), CPointer(float64), CPointer(int64))",
    ctypes.CFUNCTYPE(c_int32, _DOUBLES, _DOUBLES, _STATE),
)
STEP = Signature(
    "step",
    "int32_t (double *, double const *, int64_t, int64_t *, double *)",
    "int32(CPointer(float64), CPointer(float64), int64, CPointer(int64), CPointer(float64))",
    ctypes.CFUNCTYPE(c_int32, _DOUBLES, _DOUBLES, c_int64, _STATE, _DOUBLES),
)
BOX_RESET = Signature(
    "reset",
    "int32_t (double *, double const *, double *)",
    "int32(CPointer(float64), CPointer(float64), CPointer(float64))",
    ctypes.CFUNCTYPE(c_int32, _DOUBLES, _DOUBLES, _DOUBLES),
)
BOX_STEP = Signature(
    "step",
    "int32_t (double *, double const *, int64_t, double *, double *)",
    "int32(CPointer(float64), CPointer(float64), int64, CPointer(float64), CPointer(float64))",
    ctypes.CFUNCTYPE(c_int32, _DOUBLES, _DOUBLES, c_int64, _DOUBLES, _DOUBLES),
)
RULE = Signature(
    "a rule",
    "int32_t (void *, void const *)",
    "int32(voidptr, voidptr)",
    ctypes.CFUNCTYPE(c_int32, c_void_p, c_void_p),
    "or else a plain Python function",
)


class Learner(ctypes.Structure):
    """`pyrltab_learner`, which a rule's first argument points at."""

    _fields_ = (
        *((name, c_int64) for name in ("n_states", "n_actions", "capacity")),
        *((name, c_double) for name in ("gamma", "alpha")),
        *((name, _DOUBLES) for name in ("values", "params")),
        ("tables", POINTER(_DOUBLES)),
        ("td_error", c_double),
    )


class Transition(ctypes.Structure):
    """`pyrltab_transition`, which its second points at."""

    _fields_ = (
        *((name, c_int64) for name in ("state", "action")),
        ("reward", c_double),
        *((name, c_int64) for name in ("next_state", "next_action")),
        *((name, c_int32) for name in ("terminated", "truncated", "first")),
        *((name, c_double) for name in ("probability", "ratio")),
        *((name, _DOUBLES) for name in ("random", "next_probabilities")),
    )
