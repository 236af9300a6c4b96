"""An agent as compiled code sees it."""

import ctypes
from ctypes import CFUNCTYPE, c_double, c_int32, c_int64, c_size_t
from typing import Any, NamedTuple, Self


class _Struct(ctypes.Structure):
    """`pyrltab_agent` of include/pyrltab.h. The pointer is an integer here, which Numba passes freely."""

    _fields_ = (
        ("version", c_int64),
        ("n_states", c_int64),
        ("n_actions", c_int64),
        ("pointer", c_size_t),
        ("act", CFUNCTYPE(c_int64, c_size_t, c_int64)),
        ("update", CFUNCTYPE(c_int32, c_size_t, c_int64, c_int64, c_double, c_int64, c_int32, c_int32)),
        ("end_episode", CFUNCTYPE(c_int32, c_size_t)),
        ("n_dims", c_int64),
        ("box_act", CFUNCTYPE(c_int64, c_size_t, c_size_t)),
        ("box_update", CFUNCTYPE(c_int32, c_size_t, c_size_t, c_int64, c_double, c_size_t, c_int32, c_int32)),
    )


class _Fields(NamedTuple):
    version: int
    n_states: int
    n_actions: int
    pointer: int
    act: Any
    update: Any
    end_episode: Any
    n_dims: int
    box_act: Any
    box_update: Any


class AgentHandle(_Fields):
    """What `agent.handle()` returns. It keeps the agent alive, and a Numba function takes it as an argument.

    Attributes:
        capsule: named "pyrltab.agent", and holding a `pyrltab_agent *`, for C and Cython.
        address: that same pointer as an integer, for ctypes and CFFI.
        act, update, end_episode: ctypes functions whose first argument is `pointer`. They return a negative
            code on failure.
        box_act, box_update: the same for continuous observations. Each is the address of `n_dims` doubles,
            such as `observation.ctypes.data`.
    """

    capsule: object
    address: int

    @classmethod
    def _of(cls, capsule: object, address: int) -> Self:
        struct = _Struct.from_buffer_copy(ctypes.string_at(address, ctypes.sizeof(_Struct)))
        handle = cls(*(getattr(struct, name) for name in cls._fields))
        handle.capsule, handle.address = capsule, address
        return handle

    def __repr__(self) -> str:
        return f"AgentHandle(version {self.version}, {self.n_states:,} states, {self.n_actions:,} actions)"
