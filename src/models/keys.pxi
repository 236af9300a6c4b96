# Any state as a key for a dict, by its contents.

from collections import deque
from collections.abc import Mapping


cdef extern from "Python.h":
    int Py_EnterRecursiveCall(const char* where) except *
    void Py_LeaveRecursiveCall()


cdef inline bint is_plain(object value):
    return type(value) is int or type(value) is str or type(value) is bool or value is None


cpdef object as_key(object state):
    """A hashable value that stands for the state. One that is fine as it is comes back itself.

    Lists and arrays become tuples, a set becomes a frozenset, and a dict a tuple of its items by name.
    """
    if is_plain(state):
        return state
    if isinstance(state, (float, np.floating)) and state != state:
        raise ValueError("a state holds NaN, which equals nothing, so it could never be met again")
    if type(state) is float or type(state) is bytes:
        return state
    if isinstance(state, (tuple, list, deque)):
        return tuple_key(state)
    if isinstance(state, (np.number, np.bool_, np.str_, np.bytes_)):
        return state.item()
    if hasattr(type(state), "__array__") and not isinstance(state, np.generic):
        return as_key(np.asarray(state).tolist())
    if isinstance(state, Mapping):
        return tuple(sorted(tuple_key(list(state.items())), key=name_order))
    if isinstance(state, (set, frozenset)):
        return frozenset([as_key(part) for part in state])
    if isinstance(state, bytearray):
        return bytes(state)
    try:
        hash(state)
    except TypeError:
        raise TypeError(
            f"a state must be hashable, or an array, list, set or dict of such things, but it holds the "
            f"unhashable {type(state).__name__} {state!r}"
        ) from None
    return state


cdef object tuple_key(object parts):
    cdef list keys = []
    cdef bint is_same = isinstance(parts, tuple)
    Py_EnterRecursiveCall(" in a state that holds itself")
    try:
        for part in parts:
            key = part if is_plain(part) else as_key(part)
            is_same &= key is part
            keys.append(key)
    finally:
        Py_LeaveRecursiveCall()
    return parts if is_same else tuple(keys)


def name_order(tuple item):
    name = item[0]
    if isinstance(name, str):
        return 0, name
    return (1, name) if isinstance(name, (int, float)) else (2, repr(name))
