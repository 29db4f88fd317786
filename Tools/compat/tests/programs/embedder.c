/* Usage: embedder PYTHON CODE...
   Runs each CODE in a new life of the interpreter, with a module "host". */

#include <Python.h>

#define CANARY 0x5a

static PyObject *
host_call(PyObject *module, PyObject *function)
{
    /* The stock headers say where these fields are. */
    PyThreadState *tstate = PyThreadState_Get();
    if (tstate->interp != PyInterpreterState_Get() ||
        tstate->thread_id != PyThread_get_thread_ident()) {
        return PyErr_Format(PyExc_SystemError, "the thread state has changed");
    }
    return PyObject_CallNoArgs(function);
}

static PyMethodDef host_methods[] = {
    {"call", host_call, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef host_module = {
    PyModuleDef_HEAD_INIT,
    .m_name = "host",
    .m_methods = host_methods,
};

static PyObject *
host_init(void)
{
    return PyModuleDef_Init(&host_module);
}

static void
check(PyStatus status)
{
    if (PyStatus_Exception(status)) {
        Py_ExitStatusException(status);
    }
}

static void
start(const char *python)
{
    struct {
        PyConfig config;
        unsigned char after[64];
    } guarded;
    memset(&guarded, CANARY, sizeof(guarded));

    PyConfig *config = &guarded.config;
    PyImport_AppendInittab("host", host_init);
    PyConfig_InitPythonConfig(config);
    check(PyConfig_SetBytesString(config, &config->program_name, python));
    check(Py_InitializeFromConfig(config));
    PyConfig_Clear(config);

    for (size_t i = 0; i < sizeof(guarded.after); i++) {
        if (guarded.after[i] != CANARY) {
            Py_FatalError("the library wrote beyond PyConfig");
        }
    }
}

int
main(int argc, char **argv)
{
    for (int i = 2; i < argc; i++) {
        start(argv[1]);
        if (PyRun_SimpleString(argv[i]) < 0 || Py_FinalizeEx() < 0) {
            return 1;
        }
    }
    return 0;
}
