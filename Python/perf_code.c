// Names a code object, which then keeps its stub in what was padding.

#include "Python.h"

#include "pycore_perf.h"

#define MIX 0x9e3779b97f4a7c15

static _PyPerfText
text_of(PyObject *string)
{
    return (_PyPerfText){PyUnicode_DATA(string),
                         (size_t)PyUnicode_GET_LENGTH(string),
                         (int)PyUnicode_KIND(string)};
}

// A str caches its keyed 64-bit hash. That covers the stored bytes, which two
// strings of different widths can share, so the length goes in too. A
// subclass's __hash__ must not run.
static uint64_t
add_to_hash(uint64_t hash, PyObject *string)
{
    hash = (hash + (uint64_t)PyUnicode_GET_LENGTH(string)) * MIX;
    return (hash ^ (uint64_t)PyUnicode_Type.tp_hash(string)) * MIX;
}

_PyPerfStub
_PyPerf_StubOf(PyCodeObject *code)
{
    _PyPerfStub stub = __atomic_load_n(&code->_co_perf_stub, __ATOMIC_RELAXED);
    if (stub < __atomic_load_n(&_PyPerf_Stubs.blank, __ATOMIC_RELAXED)) {
        _PyPerfFunction function = {
            .qualname = text_of(code->co_qualname),
            .file = text_of(code->co_filename),
            .line = code->co_firstlineno,
            .hash = add_to_hash(add_to_hash(0, code->co_qualname),
                                code->co_filename),
        };
        stub = _PyPerfNames_Stub(&function);
        __atomic_store_n(&code->_co_perf_stub, stub, __ATOMIC_RELAXED);
    }
    return stub;
}
