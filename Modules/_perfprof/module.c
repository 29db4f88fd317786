// The _perfprof module: perfprof's sampler and unwinder.

#include "module.h"

#include "walk.h"

#define ADD(constant) \
  (PyModule_AddIntConstant(module, #constant, constant) < 0)

static int
fill_module(PyObject *module)
{
    PyTypeObject *types[] = {&BinaryType,   &SymbolsType, &ModuleType,
                             &UnwinderType, &RingsType,   &QueueType};
    for (size_t i = 0; i < Py_ARRAY_LENGTH(types); i++) {
        if (PyModule_AddType(module, types[i]) < 0) {
            return -1;
        }
    }
    if (ADD(CODE_PYTHON) || ADD(CODE_COARSE) || ADD(CODE_OMITTED) ||
        ADD(CODE_EVAL_LOOP) || ADD(CODE_RUNTIME) || ADD(CODE_ENTRY) ||
        ADD(CODE_NAMELESS) || ADD(FRAME_UNNAMED) || ADD(FRAME_SKIPPED) ||
        ADD(FRAME_CUT_SHORT) || ADD(FRAME_LOST) || ADD(SYMBOLS_MAP) ||
        ADD(SYMBOLS_JITDUMP) || ADD(SYMBOLS_KALLSYMS)) {
        return -1;
    }
    return add_process_constants(module);
}

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "_perfprof",
    .m_size = -1,
    .m_methods = process_functions,
};

PyMODINIT_FUNC
PyInit__perfprof(void)
{
    PyObject *module = PyModule_Create(&definition);
    if (module != NULL && fill_module(module) < 0) {
        Py_CLEAR(module);
    }
    return module;
}
