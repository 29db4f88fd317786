// The functions of the sys module and of the C API.

#include "Python.h"

#include "pycore_fileutils.h"
#include "pycore_perf.h"
#include "pycore_perf_version.h"
#include "pycore_pystate.h"

static PyObject *
raise_error(const _PyPerfError *error)
{
    if (!_PyPerf_ENABLED) {
        PyErr_SetString(PyExc_ValueError, error->cause);
        return NULL;
    }
    PyObject *arguments = Py_BuildValue(
        "(isz)", error->code,
        error->cause != NULL ? error->cause : strerror(error->code),
        error->path[0] != '\0' ? error->path : NULL);
    if (arguments != NULL) {
        PyErr_SetObject(PyExc_OSError, arguments);
        Py_DECREF(arguments);
    }
    return NULL;
}

PyObject *
_PyPerf_SysActivate(const char *backend)
{
    _PyPerfMode mode = _PyPerf_MAP;
    if (strcmp(backend, "perf_jit") == 0) {
        mode = _PyPerf_JITDUMP;
    }
    else if (strcmp(backend, "perf") != 0) {
        return PyErr_Format(PyExc_ValueError, "invalid backend: %s", backend);
    }
    _PyPerfError error;
    if (_PyPerf_Activate(_PyInterpreterState_GET(), mode, &error) < 0) {
        return raise_error(&error);
    }
    Py_RETURN_NONE;
}

PyObject *
_PyPerf_SysDeactivate(void)
{
    _PyPerf_Deactivate(_PyInterpreterState_GET());
    Py_RETURN_NONE;
}

PyObject *
_PyPerf_SysIsActive(void)
{
    return PyBool_FromLong(_PyPerf_Active(_PyInterpreterState_GET()));
}

static PyObject *
activate(PyObject *Py_UNUSED(module), PyObject *argument)
{
    const char *backend = NULL;
    if (!PyArg_Parse(argument, "s:activate_stack_trampoline", &backend)) {
        return NULL;
    }
    return _PyPerf_SysActivate(backend);
}

static PyObject *
deactivate(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    return _PyPerf_SysDeactivate();
}

static PyObject *
is_active(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    return _PyPerf_SysIsActive();
}

static PyMethodDef sys_functions[] = {
    {"activate_stack_trampoline", activate, METH_O,
     PyDoc_STR("activate_stack_trampoline($module, backend, /)\n--\n\n"
               "Show Python frames to profilers, through \"perf\" (a perf "
               "map)\nor \"perf_jit\" (a jitdump).")},
    {"deactivate_stack_trampoline", deactivate, METH_NOARGS,
     PyDoc_STR("deactivate_stack_trampoline($module, /)\n--\n\n"
               "Stop showing Python frames to profilers.")},
    {"is_stack_trampoline_active", is_active, METH_NOARGS,
     PyDoc_STR("is_stack_trampoline_active($module, /)\n--\n\n"
               "Tell whether profilers see this interpreter's frames.")},
    {NULL, NULL, 0, NULL},
};

int
_PyPerf_InitSys(PyObject *sys)
{
    if (!_PyPerf_BASE_HAS_SYS_FUNCTIONS &&
        PyModule_AddFunctions(sys, sys_functions) < 0) {
        return -1;
    }
    return PyModule_AddStringConstant(sys, "cpython_perf_version",
                                      PY_PERF_FORK_VERSION);
}

int
PyUnstable_PerfMapState_Init(void)
{
    return _PyPerfNames_OpenMap();
}

void
PyUnstable_PerfMapState_Fini(void)
{
    _PyPerfNames_CloseMap();
}

int
PyUnstable_WritePerfMapEntry(const void *address, unsigned int size,
                             const char *name)
{
    wchar_t *decoded = NULL;
    size_t length = 0;
    if (name == NULL ||
        _Py_DecodeUTF8Ex(name, (Py_ssize_t)strlen(name), &decoded, &length,
                         NULL, _Py_ERROR_SURROGATEESCAPE) != 0) {
        return -1;
    }
    _PyPerfText text = {decoded, length, sizeof(wchar_t)};
    int result = _PyPerfNames_WriteMap((uintptr_t)address, size, &text);
    PyMem_RawFree(decoded);
    return result;
}

int
PyUnstable_CopyPerfMapFile(const char *path)
{
    return path != NULL ? _PyPerfNames_CopyMap(path) : -1;
}

int
PyUnstable_PerfTrampoline_CompileCode(PyCodeObject *code)
{
    if (_PyPerfNames_Mode() != _PyPerf_OFF) {
        (void)_PyPerf_StubOf(code);
    }
    return 0;
}

int
PyUnstable_PerfTrampoline_SetPersistAfterFork(int enable)
{
    _PyPerfNames_SetPersistent(enable != 0);
    return _PyPerf_ENABLED ? enable : 0;
}
