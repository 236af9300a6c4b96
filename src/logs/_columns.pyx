"""Drain an Arrow stream into NumPy columns, giving each distinct text one code and one Python string.

The structs are those of https://arrow.apache.org/docs/format/CStreamInterface.html.
"""

import numpy as np

from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy


cdef struct ArrowSchema:
    const char* format
    const char* name
    const char* metadata
    int64_t flags
    int64_t n_children
    ArrowSchema** children
    ArrowSchema* dictionary
    void (*release)(ArrowSchema*) noexcept nogil
    void* private_data


cdef struct ArrowArray:
    int64_t length
    int64_t null_count
    int64_t offset
    int64_t n_buffers
    int64_t n_children
    const void** buffers
    ArrowArray** children
    ArrowArray* dictionary
    void (*release)(ArrowArray*) noexcept nogil
    void* private_data


cdef struct ArrowArrayStream:
    int (*get_schema)(ArrowArrayStream*, ArrowSchema*) noexcept nogil
    int (*get_next)(ArrowArrayStream*, ArrowArray*) noexcept nogil
    const char* (*get_last_error)(ArrowArrayStream*) noexcept nogil
    void (*release)(ArrowArrayStream*) noexcept nogil
    void* private_data


cdef struct Text:
    # The first and last 8 bytes and the length identify a text of up to 16 bytes without reading it again.
    uint64_t head
    uint64_t tail
    const char* data  # NULL marks a free slot
    int32_t length
    int32_t code


cdef inline bint is_null(const ArrowArray* array, int64_t row) noexcept nogil:
    cdef const uint8_t* valid = <const uint8_t*>array.buffers[0]
    row += array.offset
    return array.null_count != 0 and valid != NULL and not (valid[row >> 3] >> (row & 7)) & 1


cdef inline Text text_at(const char* data, int32_t length) noexcept nogil:
    cdef Text text = Text(0, 0, data, length, 0)
    cdef uint32_t head, tail
    if length >= 8:
        memcpy(&text.head, data, 8)
        memcpy(&text.tail, data + length - 8, 8)
    elif length >= 4:
        memcpy(&head, data, 4)
        memcpy(&tail, data + length - 4, 4)
        text.head, text.tail = head, tail
    elif length:
        text.head = <uint8_t>data[0] | <uint8_t>data[length >> 1] << 8 | <uint8_t>data[length - 1] << 16
    return text


cdef inline uint64_t mix(uint64_t digest, uint64_t word) noexcept nogil:
    digest = (digest ^ word) * 0x9E3779B97F4A7C15ULL
    return digest ^ (digest >> 32)


cdef inline Text* slot_for(Text* slots, int bits, const Text* text) noexcept nogil:
    cdef uint64_t word, at = mix(text.length, text.head)
    cdef int32_t inner = 8
    while inner < text.length - 8:
        memcpy(&word, text.data + inner, 8)
        at = mix(at, word)
        inner += 8
    at = mix(mix(at, text.tail), 0) >> (64 - bits)
    while slots[at].data != NULL and not (
        slots[at].head == text.head
        and slots[at].tail == text.tail
        and slots[at].length == text.length
        and (text.length <= 16 or memcmp(slots[at].data, text.data, text.length) == 0)
    ):
        at = (at + 1) & ((1ULL << bits) - 1)
    return slots + at


cdef class Column:
    # A bytearray grows in place, so the finished column is never held twice.
    cdef bytearray cells

    def __cinit__(self):
        self.cells = bytearray()

    cdef int extend(self, const ArrowArray* array) except -1:
        raise NotImplementedError


cdef class NumberColumn(Column):
    cdef int extend(self, const ArrowArray* array) except -1:
        cdef const double* given = <const double*>array.buffers[1] + array.offset
        cdef double[::1] numbers = np.empty(array.length)
        cdef int64_t row
        for row in range(array.length):
            numbers[row] = NAN if is_null(array, row) else given[row]
        self.cells += numbers.base.data
        return 0

    def finish(self):
        return np.frombuffer(self.cells, np.float64)


cdef class TextColumn(Column):
    cdef list texts  # bytes by code; the slots point into them
    cdef uint64_t[::1] memory
    cdef Text* slots
    cdef int bits

    def __cinit__(self):
        self.texts = []
        self.resize(8)

    cdef int resize(self, int bits) except -1:
        cdef bytes content
        cdef Text text
        cdef int32_t code = 0
        self.memory = np.zeros((sizeof(Text) << bits) // 8 + 1, np.uint64)
        self.slots, self.bits = <Text*>&self.memory[0], bits
        for content in self.texts:
            text = text_at(content, len(content))
            text.code = code
            slot_for(self.slots, bits, &text)[0] = text
            code += 1
        return 0

    cdef int32_t add(self, Text* slot, Text text) except -1:
        cdef bytes content = PyBytes_FromStringAndSize(text.data, text.length)
        if len(self.texts) == 0x7FFFFFFF:
            raise OverflowError("a column holds too many different labels")
        text.data, text.code = content, len(self.texts)
        self.texts.append(content)
        slot[0] = text
        # Few collisions matter more than space while the slots fit in the cache.
        if len(self.texts) << (3 if self.bits < 14 else 1) > 1LL << self.bits:
            self.resize(self.bits + 1)
        return text.code

    cdef int extend(self, const ArrowArray* array) except -1:
        cdef const int32_t* offsets = <const int32_t*>array.buffers[1] + array.offset
        cdef const char* data = <const char*>array.buffers[2]
        cdef int32_t[::1] codes = np.empty(array.length, np.int32)
        cdef int64_t row
        cdef Text text
        cdef Text* slot
        for row in range(array.length):
            text = text_at(data + offsets[row], 0 if is_null(array, row) else offsets[row + 1] - offsets[row])
            slot = slot_for(self.slots, self.bits, &text)
            codes[row] = slot.code if slot.data != NULL else self.add(slot, text)
        self.cells += codes.base.data
        return 0

    def finish(self):
        return np.frombuffer(self.cells, np.int32), [content.decode() for content in self.texts]


cdef int check(ArrowArrayStream* stream, int status) except -1:
    cdef const char* message = stream.get_last_error(stream) if status else NULL
    if status:
        raise ValueError("reading failed" if message == NULL else message.decode(errors="replace"))
    return 0


def drain(capsule, progress):
    """Each float64 column as an array (null is NaN), and each text column as (codes, texts) (null is "")."""
    cdef ArrowArrayStream* stream = <ArrowArrayStream*>PyCapsule_GetPointer(capsule, "arrow_array_stream")
    cdef ArrowSchema schema
    cdef ArrowArray batch
    cdef int status
    check(stream, stream.get_schema(stream, &schema))
    try:
        kinds = {b"g": NumberColumn, b"u": TextColumn}
        columns = [kinds[<bytes>schema.children[at].format]() for at in range(schema.n_children)]
    finally:
        schema.release(&schema)
    while True:
        with nogil:
            status = stream.get_next(stream, &batch)
        check(stream, status)
        if batch.release == NULL:
            return [column.finish() for column in columns]
        try:
            for at, column in enumerate(columns):
                (<Column>column).extend(batch.children[at])
            progress.advance(batch.length)
        finally:
            batch.release(&batch)
        PyErr_CheckSignals()


def recode(int32_t[::1] codes, const int32_t[::1] lookup):
    """Replace each code by lookup[code], in place."""
    cdef Py_ssize_t row
    with nogil:
        for row in range(codes.shape[0]):
            codes[row] = lookup[codes[row]]
