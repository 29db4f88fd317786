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

// Leaves *value as it is for None.
static int
read_flag(PyObject *argument, bool *value)
{
    int truth = argument == Py_None ? *value : PyObject_IsTrue(argument);
    *value = truth > 0;
    return truth;
}

static PyObject *
configure(PyObject *Py_UNUSED(module), PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"lines", "tasks", NULL};
    PyObject *lines = Py_None;
    PyObject *tasks = Py_None;
    _PyPerfFeatures old = _PyPerf_GetFeatures();
    _PyPerfFeatures new = old;
    bool has_lines = old.detail == _PyPerf_LINES;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords,
                                     "|$OO:configure_stack_trampoline", names,
                                     &lines, &tasks) ||
        read_flag(lines, &has_lines) < 0 || read_flag(tasks, &new.tasks) < 0) {
        return NULL;
    }
    if (lines != Py_None) {
        new.detail = has_lines ? _PyPerf_LINES : _PyPerf_FUNCTIONS;
    }
    _PyPerfError error;
    if (((lines != Py_None && has_lines) || (tasks != Py_None && new.tasks)) &&
        _PyPerf_Activate(_PyInterpreterState_GET(),
                         Py_MAX(_PyPerfNames_Mode(), _PyPerf_MAP),
                         &error) < 0) {
        return raise_error(&error);
    }
    _PyPerf_SetFeatures(new);
    return Py_BuildValue("{sNsN}", "lines",
                         PyBool_FromLong(old.detail == _PyPerf_LINES), "tasks",
                         PyBool_FromLong(old.tasks));
}

// Called by the threading module. Anything unexpected is ignored, since a
// thread must start whatever its name.
static PyObject *
name_thread(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    unsigned long ident = 0;
    unsigned int tid = 0;
    PyObject *name = NULL;
    if (PyArg_ParseTuple(arguments, "kIU", &ident, &tid, &name)) {
        _PyPerfRemote_NameThread(ident, tid, name);
    }
    PyErr_Clear();
    Py_RETURN_NONE;
}

// These are in no base.
static PyMethodDef own_functions[] = {
    {"configure_stack_trampoline", _PyCFunction_CAST(configure),
     METH_VARARGS | METH_KEYWORDS,
     PyDoc_STR("configure_stack_trampoline($module, /, *, lines=None, "
               "tasks=None)\n--\n\n"
               "Show or hide line numbers and the creators of asyncio tasks.\n"
               "Showing either switches profiling on. Return the previous "
               "settings.")},
    {"_perf_name_thread", name_thread, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

int
_PyPerf_InitSys(PyObject *sys)
{
    if (PyModule_AddFunctions(sys, own_functions) < 0 ||
        (!_PyPerf_BASE_HAS_SYS_FUNCTIONS &&
         PyModule_AddFunctions(sys, sys_functions) < 0)) {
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
    if (_PyPerfNames_Mode() != _PyPerf_OFF &&
        !(code->_co_perf_stub & _PyPerf_Detail)) {
        (void)_PyPerf_Name(code, NULL);
    }
    return 0;
}

int
PyUnstable_PerfTrampoline_SetPersistAfterFork(int enable)
{
    _PyPerfNames_SetPersistent(enable != 0);
    return _PyPerf_ENABLED ? enable : 0;
}
