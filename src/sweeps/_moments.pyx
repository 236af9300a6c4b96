# Statistics across runs. Moments are a (3, points) array: how many values are not NaN, their sum, and the sum
# of their squared deviations. Sums, unlike running means, stay right when a value is infinite.

from libc.stdint cimport int64_t

import numpy as np


cdef inline void absorb(double* left, const double* right, Py_ssize_t width) noexcept nogil:
    """The pairwise update of Chan, Golub and LeVeque."""
    cdef Py_ssize_t point
    cdef double n, m, gap
    for point in range(width):
        n, m = left[point], right[point]
        gap = m * left[width + point] - n * right[width + point]
        left[point] = n + m
        left[width + point] += right[width + point]
        left[2 * width + point] += right[2 * width + point] + gap * gap / max(n * m * (n + m), 1.0)


cdef inline void load(
    double* moments, const double* curve, const double* weights, Py_ssize_t size
) noexcept nogil:
    """One run's moments: its points, and then their weighted mean."""
    cdef Py_ssize_t point, width = size + 1
    cdef double total = 0, weight = 0
    for point in range(size):
        moments[point] = 1.0 if curve[point] == curve[point] else 0.0
        moments[width + point] = curve[point] if curve[point] == curve[point] else 0.0
        moments[2 * width + point] = 0
    for point in range(size):
        total += weights[point] * moments[width + point]
        weight += weights[point] * moments[point]
    moments[size], moments[3 * width - 1] = weight > 0, 0
    moments[width + size] = total / weight if weight > 0 else 0.0


def moments_of(const double[:, ::1] curves, const double[::1] weights):
    """The (3, points + 1) moments of some runs, joined two by two, then four by four, and so on."""
    cdef Py_ssize_t runs = curves.shape[0], size = curves.shape[1], width = size + 1, depth = 0
    cdef int64_t run, carry
    if weights.shape[0] != size or runs == 0:
        raise ValueError("there must be a run, and a weight for each point")
    room = np.empty((int(runs).bit_length() + 1, 3, width))
    cdef double[:, :, ::1] stack = room
    with nogil:
        for run in range(runs):
            load(&stack[depth, 0, 0], &curves[run, 0], &weights[0], size)
            depth, carry = depth + 1, run
            while depth > 1 and (carry & 1 or run == runs - 1):
                depth, carry = depth - 1, carry >> 1
                absorb(&stack[depth - 1, 0, 0], &stack[depth, 0, 0], width)
    return room[0].copy()


def joined(left, const double[:, :, ::1] right):
    """The moments of two sets of runs together, for each of some metrics."""
    result = np.array(left)
    cdef double[:, :, ::1] into = result
    cdef Py_ssize_t metric
    if result.shape != (right.shape[0], 3, right.shape[2]) or right.shape[1] != 3:
        raise ValueError("the moments differ in shape")
    for metric in range(into.shape[0]):
        absorb(&into[metric, 0, 0], &right[metric, 0, 0], into.shape[2])
    return result
