# A state's feature vector: read from a matrix, or worked out from its coordinates.
# pyrltab/features makes the arrays that this reads.

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from agent cimport ANY_RULE, Agent, FeatureMap, linear_family
from circular cimport near_cosine, near_sine
from portable cimport rarely, usually
from scalar cimport exp_of_negative, larger


cdef enum:
    TILES
    FOURIER
    POLYNOMIAL_BASIS
    RADIAL
    DENSE_MATRIX
    SPARSE_MATRIX
    ONE_HOT
    CACHED_STATES = 8
    USUAL_TILINGS = 8  # for which the loops are compiled with a constant count

FEATURE_KINDS = {
    "tiles": TILES,
    "fourier": FOURIER,
    "polynomial": POLYNOMIAL_BASIS,
    "radial": RADIAL,
    "dense": DENSE_MATRIX,
    "sparse": SPARSE_MATRIX,
    "one-hot": ONE_HOT,
}


# Sparse features keep the weights of one feature together, and dense ones those of one column.
cdef struct Features:
    const int32_t* places  # where each feature's weights begin; NULL if the vector is dense
    const double* values  # NULL if they are all 1
    int64_t count


cdef inline double scaled_coordinate(
    const linear_family* linear, const double* point, int64_t dim
) noexcept nogil:
    """From 0 at the low bound to a number of steps at the high one, and no further."""
    cdef const double* bounds = linear.bounds + 3 * dim  # low, high, steps
    return smaller(larger((point[dim] - bounds[0]) * bounds[2] / (bounds[1] - bounds[0]), 0.0), bounds[2])


cdef inline double smaller(double one, double other) noexcept nogil:
    return one if one < other else other


cdef inline uint32_t scrambled(uint32_t bits) noexcept nogil:
    bits = (bits ^ (bits >> 16)) * 0x85EBCA6BU
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35U
    return bits ^ (bits >> 16)


cdef inline void add_tiles(
    const linear_family* linear, const double* point, uint32_t tilings, uint32_t* places
) noexcept nogil:
    """A tile is cut into a step for each tiling. A table says which tilings have moved on by each step."""
    cdef const uint32_t* table = <uint32_t*>linear.tile_offsets
    cdef const uint32_t* moved
    cdef uint32_t step, shift
    cdef int64_t dim, tiling
    for tiling in range(tilings):
        places[tiling] = table[tiling]
    table += tilings
    for dim in range(linear.map.dims):
        step = <uint32_t><int32_t>scaled_coordinate(linear, point, dim)
        shift, moved = step // tilings * <uint32_t>linear.tile_strides[dim], table + step % tilings * tilings
        for tiling in range(tilings):
            places[tiling] += shift + moved[tiling]
        table += tilings * tilings


cdef inline void find_usual_tiles(
    const linear_family* linear, const double* point, int64_t row
) noexcept nogil:
    cdef uint32_t places[USUAL_TILINGS]
    add_tiles(linear, point, USUAL_TILINGS, places)
    memcpy(linear.tiles + row * USUAL_TILINGS, places, sizeof(places))


cdef void find_tiles(const linear_family* linear, const double* point, int64_t row) noexcept nogil:
    cdef const FeatureMap* layout = linear.map
    cdef int32_t* out = linear.tiles + row * layout.count
    cdef int64_t tiling, bucket
    if layout.count == USUAL_TILINGS:
        find_usual_tiles(linear, point, row)
    else:
        add_tiles(linear, point, <uint32_t>layout.count, <uint32_t*>out)
    # Each tiling is hashed into weights of its own, so that no two active tiles collide.
    for tiling in range(layout.count if layout.buckets else 0):
        bucket = <int64_t>((<uint64_t>scrambled(<uint32_t>out[tiling]) * layout.buckets) >> 32)
        out[tiling] = <int32_t>((tiling * layout.buckets + bucket) * layout.columns)


cdef inline void scale_into(double* out, const double* source, double factor, int64_t size) noexcept nogil:
    cdef int64_t index
    for index in range(size):
        out[index] = factor * source[index]


cdef void find_products(const linear_family* linear, const double* point, double* out) noexcept nogil:
    """Every product of one power, or one bell curve, from each dimension. The last varies fastest."""
    cdef const FeatureMap* layout = linear.map
    cdef int64_t dim, digit, size = 1
    cdef double x, factor
    out[0] = 1.0
    for dim in range(layout.dims - 1, -1, -1):
        x, factor = scaled_coordinate(linear, point, dim), 1.0
        for digit in range(1, layout.side):
            factor = bell(layout, x - digit) if layout.kind == RADIAL else factor * x
            scale_into(out + digit * size, out, factor, size)
        if layout.kind == RADIAL:
            scale_into(out, out, bell(layout, x), size)
        size *= layout.side


cdef inline double bell(const FeatureMap* layout, double distance) noexcept nogil:
    return exp_of_negative(-layout.sharpness * distance * distance)


cdef void find_cosines(const linear_family* linear, const double* point, double* out) noexcept nogil:
    """cos(pi c . x) is the real part of a product of powers of exp(i pi x), so few cosines are needed."""
    cdef const FeatureMap* layout = linear.map
    cdef int64_t dim, digit, index, size = 1
    cdef double* sines = linear.rows + CACHED_STATES * layout.count
    cdef double angle, cosine, sine, real, imaginary
    out[0], sines[0] = 1.0, 0.0
    for dim in range(layout.dims - 1, -1, -1):
        angle = scaled_coordinate(linear, point, dim)
        cosine, sine, real, imaginary = near_cosine(angle), near_sine(angle), 1.0, 0.0
        for digit in range(1, layout.side):
            real, imaginary = real * cosine - imaginary * sine, real * sine + imaginary * cosine
            for index in range(size):
                out[digit * size + index] = real * out[index] - imaginary * sines[index]
            for index in range(size if dim else 0):
                sines[digit * size + index] = real * sines[index] + imaginary * out[index]
        size *= layout.side


cdef void encode(linear_family* linear, const double* point, int64_t row) noexcept nogil:
    """Fill one row of the cache."""
    cdef const FeatureMap* layout = linear.map
    if usually(layout.kind == TILES):
        find_tiles(linear, point, row)
    elif layout.kind == FOURIER:
        find_cosines(linear, point, linear.rows + row * layout.count)
    else:
        find_products(linear, point, linear.rows + row * layout.count)


cdef inline Features features_of(Agent* agent, int64_t state) noexcept nogil:
    """They are valid until those of another state are asked for."""
    cdef linear_family* linear = &agent.linear
    cdef const FeatureMap* layout = linear.map
    cdef int64_t row = state & (CACHED_STATES - 1), first
    if usually(layout.kind < DENSE_MATRIX):
        if linear.cached[row] != state:
            linear.cached[row] = state
            encode(linear, coordinates_of(agent, state), row)
        if usually(layout.kind == TILES):
            return Features(linear.tiles + row * layout.count, NULL, layout.count)
        return Features(NULL, linear.rows + row * layout.count, layout.count)
    if layout.kind == DENSE_MATRIX:
        return Features(NULL, linear.entries + state * layout.count, layout.count)
    if layout.kind == ONE_HOT:
        linear.tiles[0] = <int32_t>(state * layout.columns)
        return Features(linear.tiles, NULL, 1)
    first = linear.first_entry[state]
    cdef const double* values = linear.entries
    if values != NULL:
        values += first
    return Features(linear.places + first, values, linear.first_entry[state + 1] - first)


cdef inline bint has_usual_tiles(const Agent* agent, int64_t state) noexcept nogil:
    """Whether `usual_tiles` can stand in for `features_of`."""
    return usually(agent.linear.cached[state & (CACHED_STATES - 1)] == state and agent.linear.map.is_usual)


cdef inline Features usual_tiles(const Agent* agent, int64_t state) noexcept nogil:
    return Features(agent.linear.tiles + (state & (CACHED_STATES - 1)) * USUAL_TILINGS, NULL, USUAL_TILINGS)


def encode_points(dict arrays, const double[:, ::1] points, out):
    """Fill a row of `out` for each point: with the places of its tiles, or with its dense features."""
    cdef Agent agent
    agent.rule = ANY_RULE
    bind_arrays(&agent, arrays)
    cdef int64_t index, size = out.shape[1] * out.itemsize
    cdef char* rows = <char*>address_of(out, size * points.shape[0])
    cdef void* row = <void*>agent.linear.tiles if agent.linear.map.kind == TILES else agent.linear.rows
    for index in range(points.shape[0]):
        encode(&agent.linear, &points[index, 0], 0)
        memcpy(rows + index * size, row, size)
        if rarely(index & 0xFFF == 0):
            PyErr_CheckSignals()
