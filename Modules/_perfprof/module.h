// What the files of the Python binding share. Lib/_perfprof.pyi describes the
// module; the other files in this folder do not include Python.h.

#ifndef PERFPROF_MODULE_H
#define PERFPROF_MODULE_H

#define PY_SSIZE_T_CLEAN
#include "Python.h"

#include "binary.h"
#include "queue.h"

typedef struct {
    PyObject_HEAD
    Binary binary;
} BinaryObject;

extern PyTypeObject BinaryType;
extern PyTypeObject SymbolsType;
extern PyTypeObject ModuleType;
extern PyTypeObject UnwinderType;
extern PyTypeObject RingsType;
extern PyTypeObject QueueType;

// A RecordHandler whose context is an Unwinder. False with an exception set.
bool unwinder_handle(void *unwinder, const Record *record);

extern PyMethodDef process_functions[];
int add_process_constants(PyObject *module);

static inline Bytes
bytes_of(const Py_buffer *buffer)
{
    return (Bytes){buffer->buf, (size_t)buffer->len};
}

#define METHOD(name, flags)                               \
  {                                                       \
#    name, (PyCFunction)(void (*)(void))name, flags, NULL \
  }

#endif
