// Names a code object, which then keeps its stub in what was padding.

#include "Python.h"

#include "pycore_perf.h"

#include "pycore_code.h"

#define MIX 0x9e3779b97f4a7c15

_PyPerfText
_PyPerf_TextOf(PyObject *string)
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

// Instructions that have no line count as the line before them.
static size_t
read_lines(void *code, _PyPerfRun *runs, size_t room)
{
    PyCodeObject *co = code;
    PyCodeAddressRange range;
    _PyCode_InitAddressRange(co, &range);
    _PyPerfRun *last = runs;
    last->line = Py_MAX(co->co_firstlineno, 1);
    int size = (int)Py_MIN(_PyCode_NBYTES(co), INT_MAX / 2);
    while (_PyLineTable_NextAddressRange(&range) && range.ar_start < size) {
        if (range.ar_line > 0 && range.ar_line != last->line &&
            range.ar_end > range.ar_start) {
            last->end = _PyPerfStub_PROLOGUE + (uint32_t)range.ar_start;
            if (++last == runs + room) {
                return 0;
            }
            last->line = range.ar_line;
        }
    }
    last->end = _PyPerfStub_PROLOGUE + (uint32_t)size + 1;
    return (size_t)(last - runs) + 1;
}

// Generated code, such as a dataclass's __init__, is named after the template
// that it came from, and only its function says whose it is. Code that several
// functions may share, as a decorator's wrapper is, keeps its own name.
static PyObject *
qualname_of(PyCodeObject *code, PyObject *function)
{
    PyObject *file = code->co_filename;
    if (function == NULL || !PyFunction_Check(function) ||
        PyUnicode_GET_LENGTH(file) == 0 ||
        PyUnicode_READ_CHAR(file, 0) != '<') {
        return code->co_qualname;
    }
    static const char template[] = "__create_fn__.";
    _PyPerfText name = _PyPerf_TextOf(code->co_qualname);
    bool from_dataclass =
        name.width == 1 && name.length >= sizeof(template) &&
        memcmp(name.data, template, sizeof(template) - 1) == 0;
    // One reference is the function's, and one the frame's.
    return from_dataclass || Py_REFCNT(code) <= 2
               ? ((PyFunctionObject *)function)->func_qualname
               : code->co_qualname;
}

static _PyPerfFunction
describe(PyCodeObject *code, PyObject *qualname, _PyPerfDetail detail)
{
    uint64_t file_hash = add_to_hash(MIX, code->co_filename);
    uint64_t lines_hash = 0;
    if (detail == _PyPerf_LINES) {
        lines_hash = (uint64_t)PyBytes_Type.tp_hash(code->co_linetable) * MIX +
                     (uint64_t)Py_SIZE(code);
    }
    return (_PyPerfFunction){
        .qualname = _PyPerf_TextOf(qualname),
        .file = _PyPerf_TextOf(code->co_filename),
        .line = code->co_firstlineno,
        .file_hash = file_hash,
        .hash = add_to_hash(file_hash, qualname),
        .lines_hash = lines_hash * MIX,
        .read_lines = read_lines,
        .code = code,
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
    _PyPerfDetail detail;
} Classes;

// Class bodies are most of what an import names, and nearly all of them run.
static bool
next_class(void *context, _PyPerfFunction *function)
{
    Classes *classes = context;
    while (classes->index < PyTuple_GET_SIZE(classes->constants)) {
        PyObject *item = PyTuple_GET_ITEM(classes->constants, classes->index);
        classes->index++;
        PyCodeObject *body = (PyCodeObject *)item;
        if (PyCode_Check(item) && is_module_or_class(body)) {
            *function = describe(body, body->co_qualname, classes->detail);
            return true;
        }
    }
    return false;
}

_PyPerfStub
_PyPerf_Name(PyCodeObject *code, PyObject *function)
{
    _PyPerfDetail detail = _PyPerf_Detail;
    _PyPerfFunction description =
        describe(code, qualname_of(code, function), detail);
    Classes classes = {code->co_consts, 0, detail};
    _PyPerfStub stub = _PyPerfNames_Stub(
        &description, detail, is_module_or_class(code) ? next_class : NULL,
        &classes);
    __atomic_store_n(&code->_co_perf_stub, stub, __ATOMIC_RELAXED);
    return stub;
}
