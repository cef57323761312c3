# cython: language_level=3, binding=False, boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
# cython: emit_code_comments=False, autotestdict=False, embedsignature=True, embedsignature.format=clinic
"""The native half of ortlet: one extension module, made of the files below."""

cimport cython
from cpython.buffer cimport (PyBUF_FORMAT, PyBUF_ND, PyBUF_READ, PyBUF_RECORDS_RO, PyBUF_SIMPLE, PyBUF_STRIDES,
                             PyBUF_WRITABLE, PyBUF_WRITE, PyBuffer_IsContiguous, PyBuffer_Release, PyObject_CheckBuffer,
                             PyObject_GetBuffer)
from cpython.bytes cimport PyBytes_AsString, PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals
from cpython.list cimport PyList_GetItem
from cpython.memoryview cimport PyMemoryView_FromMemory
from cpython.object cimport PyObject
from cpython.ref cimport Py_DECREF, Py_INCREF, Py_XDECREF
from cpython.tuple cimport PyTuple_New, PyTuple_SetItem
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.math cimport INFINITY, NAN  # no-cython-lint (it does not follow nested includes)
from libc.stdint cimport (INT64_MAX, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
                          uintptr_t)
from libc.string cimport memcmp, memcpy, memmove, memset, strchr, strcmp

import os
from operator import attrgetter

from ortlet.base.dtype import DType
from ortlet.errors import Fail, InternalError, InvalidArgument, InvalidGraph, Unsupported
from ortlet.base.limits import ALWAYS_ROOM, require_spare, require_within_limit

cdef extern from "platform/glue.h":
    pass

include "platform/system.pxi"
include "tensor/arithmetic.pxi"
include "format/flatbuffer.pxi"
include "tensor/spare_memory.pxi"
include "tensor/storage.pxi"
include "tensor/strided_loop.pxi"
include "tensor/elements.pxi"
include "tensor/symbol.pxi"
include "tensor/tensor.pxi"
include "tensor/signature.pxi"
include "format/checksum.pxi"
include "format/file_image.pxi"
include "isa/kernels.pxi"

include "steps/step.pxi"
include "steps/elementwise/program.pxi"
include "steps/elementwise/pairs.pxi"
include "steps/data/copy.pxi"

include "plan/tiled_fusion.pxi"
include "plan/parallel_group.pxi"
include "plan/memory_plan.pxi"
include "plan/arena.pxi"
include "plan/segment.pxi"
include "plan/spent_weights.pxi"
include "plan/recorder.pxi"
include "plan/runner.pxi"
include "tensor/ort_value.pxi"

# Every build has the files above. Those that it may leave out are listed in manifest.toml.
include "generated/steps.pxi"

make_steps_recordable()
