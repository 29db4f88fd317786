/* The perf functions of the C API, for a base that does not declare them. */

#ifndef Py_CPYTHON_PERFAPI_H
#define Py_CPYTHON_PERFAPI_H

PyAPI_FUNC(int) PyUnstable_PerfMapState_Init(void);
PyAPI_FUNC(void) PyUnstable_PerfMapState_Fini(void);
PyAPI_FUNC(int)
    PyUnstable_WritePerfMapEntry(const void *address, unsigned int size,
                                 const char *name);
PyAPI_FUNC(int) PyUnstable_CopyPerfMapFile(const char *path);
PyAPI_FUNC(int) PyUnstable_PerfTrampoline_CompileCode(PyCodeObject *code);
PyAPI_FUNC(int) PyUnstable_PerfTrampoline_SetPersistAfterFork(int enable);

#endif
