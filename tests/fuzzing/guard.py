"""Guard pages round every NumPy array, for the accesses that the kernels' bounds checks do not see.

Each array touches one of its two guards, and the sides take turns. This needs Linux.
"""

import ctypes
import mmap
from ctypes import c_int, c_int64, c_void_p, py_object

import numba
import numpy as np

from verimove.lowlevel import structs

_PAGE, _GUARD, _MOST_KEPT = mmap.PAGESIZE, 1 << 20, 64
_PRIVATE, _WRITABLE = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, mmap.PROT_READ | mmap.PROT_WRITE
_SET_HANDLER = 304  # PyDataMem_SetHandler, in the table of NumPy's C functions
_state = np.zeros(_MOST_KEPT + 1, np.int64)  # the side, then a list of free blocks for each count of pages
_STATE = _state.ctypes.data


def _libc(name, count):
    return ctypes.CFUNCTYPE(c_int64, *[c_int64] * count)((name, ctypes.CDLL(None)))


_map, _unmap, _protect = _libc("mmap", 6), _libc("munmap", 2), _libc("mprotect", 3)
_fill, _copy = _libc("memset", 3), _libc("memcpy", 3)


@numba.extending.intrinsic
def _pointer(_, address):
    kind = numba.types.CPointer(numba.int64)
    return kind(address), lambda context, builder, _, values: builder.inttoptr(
        values[0], context.get_value_type(kind)
    )


@numba.njit
def _note(address):
    """A block is a page of notes (its count of pages, its size, the next free), a guard, data and a guard."""
    return _pointer(address - address % _PAGE - _GUARD - _PAGE)


@numba.njit
def _take(size):
    pages, state = max((size + _PAGE - 1) // _PAGE, 1), _pointer(_STATE)
    if pages <= _MOST_KEPT and state[pages]:
        data = state[pages]
        state[pages] = _note(data)[2]
    else:
        whole = (pages + 1) * _PAGE + 2 * _GUARD
        block = _map(0, whole, 0, _PRIVATE, -1, 0)
        data = block + _PAGE + _GUARD
        if _failed(_protect(block, _PAGE, _WRITABLE)) or _failed(_protect(data, pages * _PAGE, _WRITABLE)):
            _unmap(block, whole)
            return 0
    _note(data)[0], _note(data)[1] = pages, size
    return data + state[0] * (-max(size, 1) % _PAGE)


@numba.njit
def _failed(status):
    return status & 0xFFFFFFFF != 0


@numba.njit
def _give(address):
    if address:
        data, note, state = address - address % _PAGE, _note(address), _pointer(_STATE)
        if note[0] <= _MOST_KEPT:
            note[2], state[note[0]] = state[note[0]], data
        else:
            _unmap(data - _GUARD - _PAGE, (note[0] + 1) * _PAGE + 2 * _GUARD)


def _malloc(_, size):
    return _take(size)


def _calloc(_, count, size):
    address = _take(count * size)
    if address and count * size <= _MOST_KEPT * _PAGE:
        _fill(address, 0, count * size)
    return address


def _realloc(_, old, size):
    new = _take(size)
    if new and old:
        _copy(new, old, min(size, _note(old)[1]))
        _give(old)
    return new


def _free(_, address, size):
    _give(address)
    return 0


class _Handler(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char * 127), ("version", ctypes.c_uint8), ("words", c_void_p * 5))


def install():
    """Call this before the rest of verimove is imported. It lasts as long as the process."""
    functions = [
        numba.cfunc(numba.int64(*[numba.int64] * each.__code__.co_argcount))(each)
        for each in (_malloc, _calloc, _realloc, _free)
    ]
    handler, name = _Handler(b"guarded", 1, (0, *(each.address for each in functions))), b"mem_handler"
    capsule = _python("PyCapsule_New", py_object, c_void_p, ctypes.c_char_p, c_void_p)(
        ctypes.addressof(handler), name, None
    )
    table = _python("PyCapsule_GetPointer", c_void_p, py_object, c_void_p)(
        np._core._multiarray_umath._ARRAY_API, None
    )
    ctypes.PYFUNCTYPE(py_object, py_object)(ctypes.cast(table, ctypes.POINTER(c_void_p))[_SET_HANDLER])(
        capsule
    )
    _python("Py_IncRef", c_int, py_object)((functions, handler, name, _state))

    # These two give views, with slack or other memory round them.
    structs.allocate = lambda struct, count: np.zeros(count, struct.dtype)
    view = np.frombuffer

    def frombuffer(data, *arguments, **keywords):
        array = view(data, *arguments, **keywords)
        if isinstance(data, mmap.mmap):
            return np.zeros(array.shape, array.dtype)
        return array.copy() if isinstance(data, bytes) else array

    np.frombuffer = frombuffer


def _python(name, *types):
    return ctypes.PYFUNCTYPE(*types)((name, ctypes.pythonapi))


def choose_side(at_end):
    _state[0] = at_end
