"""A column of numbers behind the buffer protocol: NumPy arrays, array.array and memoryviews."""

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer

from .chunks cimport FLOAT, SIGNED, UNSIGNED, Chunk, Chunked
from ..core.native cimport allocate_or_raise, i64, u8

cdef dict LAYOUTS = dict.fromkeys("bhilqn", SIGNED) | dict.fromkeys("BHILQN", UNSIGNED) | dict.fromkeys("fd", FLOAT)


cdef class BufferColumn(Chunked):
    """With `tick`, the numbers are timestamps without a zone, in units of that many nanoseconds."""

    cdef Py_buffer view

    def __cinit__(self, source, i64 tick=0):
        PyObject_GetBuffer(source, &self.view, PyBUF_RECORDS_RO)
        code = self.view.format.decode()
        if self.view.ndim != 1:
            raise TypeError(f"a column has one dimension, not {self.view.ndim}; flatten it or pick one column")
        if code.lstrip("@=<>!") not in LAYOUTS:
            raise TypeError(f"cannot read a buffer of format {code!r}; give integers or text")
        self.chunks = <Chunk*>allocate_or_raise(sizeof(Chunk))
        self.count = 1
        self.chunks.layout = LAYOUTS[code.lstrip("@=<>!")]
        self.chunks.width = self.view.itemsize
        self.chunks.stride = self.view.strides[0] if self.view.strides != NULL else self.view.itemsize
        self.chunks.swapped = code[0] in ">!"
        self.chunks.length = self.view.shape[0]
        self.chunks.values = <const u8*>self.view.buf
        self.tick = tick
        self.is_local = tick != 0

    def __dealloc__(self):
        PyBuffer_Release(&self.view)
