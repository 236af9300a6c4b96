# A table that grows: a dict gives each state that has been met its row.

from cpython.dict cimport PyDict_GetItemWithError
from cpython.object cimport PyObject
from libc.stdint cimport int64_t


cdef inline int64_t find_state(dict index, object state) except -2:
    """The row of a state, if it is here in this very form, or -1."""
    cdef PyObject* row
    if type(state) is ndarray or type(state) is dict or type(state) is list:
        return -1
    try:
        row = PyDict_GetItemWithError(index, state)
    except (TypeError, ValueError):  # some part of it has no hash, or compares as an array
        return -1
    return -1 if row == NULL else <int64_t><object>row


cdef int64_t add_state(Core core, object state) except -1:
    """The row of a state by its contents. It is a new one, unless they are known."""
    key = as_key(state)
    cdef int64_t row = -1 if key is state else find_state(core.index, key)
    if row >= 0:
        return row
    row = core.agent.n_states
    if row + 1 >= core.agent.capacity:  # one row stays blank
        core.make_room(key)
    core.index[key if key is state else core.share_parts(key)] = row
    core.agent.n_states += 1
    core.view = None
    return row
