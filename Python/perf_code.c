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

static _PyPerfFunction
describe(PyCodeObject *code)
{
    return (_PyPerfFunction){
        .qualname = text_of(code->co_qualname),
        .file = text_of(code->co_filename),
        .line = code->co_firstlineno,
        .hash =
            add_to_hash(add_to_hash(0, code->co_qualname), code->co_filename),
    };
}

static bool
is_module_or_class(const PyCodeObject *code)
{
    return !(code->co_flags & CO_OPTIMIZED);
}

typedef struct {
    PyObject *constants;
    Py_ssize_t index;
} Classes;

// Class bodies are most of what an import names, and nearly all of them run.
static bool
next_class(void *context, _PyPerfFunction *function)
{
    Classes *classes = context;
    while (classes->index < PyTuple_GET_SIZE(classes->constants)) {
        PyObject *item = PyTuple_GET_ITEM(classes->constants, classes->index);
        classes->index++;
        if (PyCode_Check(item) && is_module_or_class((PyCodeObject *)item)) {
            *function = describe((PyCodeObject *)item);
            return true;
        }
    }
    return false;
}

_PyPerfStub
_PyPerf_Name(PyCodeObject *code)
{
    _PyPerfFunction function = describe(code);
    Classes classes = {code->co_consts, 0};
    _PyPerfStub stub = _PyPerfNames_Stub(
        &function, is_module_or_class(code) ? next_class : NULL, &classes);
    __atomic_store_n(&code->_co_perf_stub, stub, __ATOMIC_RELAXED);
    return stub;
}
