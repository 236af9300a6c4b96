"""Gymnasium's classic control tasks as C functions, and a grid of bins through which to see them.

A task keeps its exact state in its memory, and shows it in single precision, as Gymnasium does.
"""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport M_PI
from libc.stdint cimport int32_t, int64_t

from circular cimport near_cosine, near_sine, wrapped
from portable cimport rarely
from pyrltab.interface cimport (
    PYRLTAB_BOX_RESET_CAPSULE, PYRLTAB_BOX_STEP_CAPSULE, PYRLTAB_CONTINUE, PYRLTAB_RESET_CAPSULE,
    PYRLTAB_STEP_CAPSULE, PYRLTAB_TERMINATED, pyrltab_box_reset, pyrltab_box_step,
)


cdef enum:
    STATE_SIZE = 4
    MOST_DIMS = 6


cdef struct Task:
    pyrltab_box_reset reset
    pyrltab_box_step step
    int dims


cdef inline double clipped(double value, double low, double high) noexcept nogil:
    """By branches, which the processor can guess and so need not wait for."""
    if rarely(value < low):
        return low
    if rarely(value > high):
        return high
    return value


cdef inline void show(const double* state, int count, double* observation) noexcept nogil:
    cdef int dim
    for dim in range(count):
        observation[dim] = <float>state[dim]


cdef int32_t reset_car(double* state, const double* random, double* observation) noexcept nogil:
    state[0], state[1] = -0.6 + 0.2 * random[0], 0.0
    show(state, 2, observation)
    return PYRLTAB_CONTINUE


cdef int32_t step_car(
    double* state, const double* _random, int64_t action, double* observation, double* reward
) noexcept nogil:
    """Moore's mountain car, as in Example 10.1 of Sutton and Barto."""
    cdef double pushed = state[1] + 0.001 * (action - 1)
    cdef double velocity = clipped(pushed - 0.0025 * near_cosine(3 * state[0]), -0.07, 0.07)
    cdef double position = clipped(state[0] + velocity, -1.2, 0.6)
    if rarely(position <= -1.2) and velocity < 0:
        velocity = 0
    state[0], state[1], reward[0] = position, velocity, -1
    observation[0], observation[1] = <float>position, <float>velocity
    return PYRLTAB_TERMINATED if rarely(position >= 0.5) and velocity >= 0 else PYRLTAB_CONTINUE


cdef int32_t reset_pole(double* state, const double* random, double* observation) noexcept nogil:
    cdef int dim
    for dim in range(4):
        state[dim] = -0.05 + 0.1 * random[dim]
    show(state, 4, observation)
    return PYRLTAB_CONTINUE


cdef int32_t step_pole(
    double* state, const double* _random, int64_t action, double* observation, double* reward
) noexcept nogil:
    """Barto, Sutton and Anderson's pole on a cart, by Euler's method. The state is x, x', angle, angle'."""
    cdef double mass = 1.1, pole_mass = 0.1, half_length = 0.5, seconds = 0.02, most_angle = M_PI / 15
    cdef double cosine = near_cosine(state[2]), sine = near_sine(state[2]), moment = pole_mass * half_length
    cdef double push = ((20.0 * action - 10.0) + moment * state[3] * state[3] * sine) * (1 / mass)
    cdef double turning = (9.8 * sine - cosine * push) / (
        half_length * (4.0 / 3.0 - pole_mass / mass * cosine * cosine)
    )
    state[0] += seconds * state[1]
    state[1] += seconds * (push - moment / mass * turning * cosine)
    state[2] += seconds * state[3]
    state[3] += seconds * turning
    reward[0] = 1
    show(state, 4, observation)
    if -2.4 <= state[0] <= 2.4 and -most_angle <= state[2] <= most_angle:
        return PYRLTAB_CONTINUE
    return PYRLTAB_TERMINATED


cdef inline double show_acrobot(const double* state, double* observation) noexcept nogil:
    """Returns the height of the tip."""
    cdef double shown[6]
    shown[0], shown[1] = near_cosine(state[0]), near_sine(state[0])
    shown[2], shown[3] = near_cosine(state[1]), near_sine(state[1])
    shown[4], shown[5] = state[2], state[3]
    show(shown, 6, observation)
    return -shown[0] - (shown[0] * shown[2] - shown[1] * shown[3])


cdef int32_t reset_acrobot(double* state, const double* random, double* observation) noexcept nogil:
    cdef int dim
    for dim in range(4):
        state[dim] = <float>(-0.1 + 0.2 * random[dim])
    show_acrobot(state, observation)
    return PYRLTAB_CONTINUE


cdef void acrobot_rates(const double* state, double torque, double* rates) noexcept nogil:
    """Sutton's (1996) equations, for two links of unit length, mass and inertia, each centred halfway."""
    cdef double upper = wrapped(state[0]), elbow = wrapped(state[1]), gravity = 9.8
    cdef double cosine = near_cosine(elbow), sine = near_sine(elbow), upper_sine = near_sine(upper)
    cdef double inertia = 3.5 + cosine, coupling = 1.25 + 0.5 * cosine
    cdef double lower_load = 0.5 * gravity * (upper_sine * cosine + near_cosine(upper) * sine)
    cdef double load = 1.5 * gravity * upper_sine + lower_load - sine * state[3] * (0.5 * state[3] + state[2])
    cdef double share = coupling / inertia
    rates[0], rates[1] = state[2], state[3]
    rates[3] = torque + share * load - 0.5 * sine * state[2] * state[2] - lower_load
    rates[3] /= 1.25 - coupling * share
    rates[2] = -(coupling * rates[3] + load) / inertia


cdef int32_t step_acrobot(
    double* state, const double* _random, int64_t action, double* observation, double* reward
) noexcept nogil:
    """One step of the classical Runge-Kutta method. The state is the two angles and then their rates."""
    cdef double seconds = 0.2
    cdef double rates[4][4]
    cdef double trial[4]
    cdef int stage, dim
    acrobot_rates(state, action - 1, rates[0])
    for stage in range(1, 4):
        for dim in range(4):
            trial[dim] = state[dim] + (seconds if stage == 3 else seconds / 2) * rates[stage - 1][dim]
        acrobot_rates(trial, action - 1, rates[stage])
    for dim in range(4):
        state[dim] += seconds / 6 * (rates[0][dim] + 2 * (rates[1][dim] + rates[2][dim]) + rates[3][dim])
    state[0], state[1] = wrapped(state[0]), wrapped(state[1])
    state[2], state[3] = clipped(state[2], -4 * M_PI, 4 * M_PI), clipped(state[3], -9 * M_PI, 9 * M_PI)
    cdef bint is_up = show_acrobot(state, observation) > 1
    reward[0] = 0 if is_up else -1
    return PYRLTAB_TERMINATED if is_up else PYRLTAB_CONTINUE


cdef Task TASKS[3]
TASKS[:] = [
    Task(reset_car, step_car, 2), Task(reset_pole, step_pole, 4), Task(reset_acrobot, step_acrobot, 6)
]
NAMES = ("MountainCar", "CartPole", "Acrobot")


# Seen through bins, the memory goes on with the task's number, then each dimension's count and cuts.

cdef inline const Task* task_in(const double* memory) noexcept nogil:
    return &TASKS[<int>memory[STATE_SIZE]]


cdef inline int64_t bin_of(const double* memory, const double* observation) noexcept nogil:
    cdef const double* cuts = memory + STATE_SIZE + 1
    cdef int64_t state = 0, count, below, half, left
    cdef int dim
    for dim in range(task_in(memory).dims):
        count, below = <int64_t>cuts[0], 0
        left = count + 1
        while left > 1:
            half = left >> 1
            below += half * (cuts[below + half] <= observation[dim])
            left -= half
        state = state * (count + 1) + below
        cuts += count + 1
    return state


cdef int32_t reset_binned(double* memory, const double* random, int64_t* state) noexcept nogil:
    cdef double observation[MOST_DIMS]
    cdef int32_t status = task_in(memory).reset(memory, random, observation)
    state[0] = bin_of(memory, observation)
    return status


cdef int32_t step_binned(
    double* memory, const double* random, int64_t action, int64_t* state, double* reward
) noexcept nogil:
    cdef double observation[MOST_DIMS]
    cdef int32_t status = task_in(memory).step(memory, random, action, observation, reward)
    state[0] = bin_of(memory, observation)
    return status


def functions(str name, bint binned):
    """A task's reset and step, in capsules."""
    cdef Task task = TASKS[NAMES.index(name)]
    if binned:
        return (
            PyCapsule_New(<void*>reset_binned, PYRLTAB_RESET_CAPSULE, NULL),
            PyCapsule_New(<void*>step_binned, PYRLTAB_STEP_CAPSULE, NULL),
        )
    return (
        PyCapsule_New(<void*>task.reset, PYRLTAB_BOX_RESET_CAPSULE, NULL),
        PyCapsule_New(<void*>task.step, PYRLTAB_BOX_STEP_CAPSULE, NULL),
    )
