// An output is a backend and this process's file of it. Callers hold the lock.

#ifndef Py_INTERNAL_PERF_OUTPUT_H
#define Py_INTERNAL_PERF_OUTPUT_H

#include "pycore_perf_backend.h"

typedef struct {
    const _PyPerfBackend *backend;
    _PyPerfFile file;
    _PyPerfCursor written; // the last name that the file has
    bool is_stuck;         // the last write failed
    bool persistent;       // a forked child gets a copy even if that is 0
} _PyPerfOutput;

// Makes the file this process's own, and fit to append to.
int _PyPerfOutput_Prepare(_PyPerfOutput *output);

// The same, and then appends every name that the file lacks.
int _PyPerfOutput_CatchUp(_PyPerfOutput *output);

// Whether the file has every name, and can still be found.
bool _PyPerfOutput_IsWhole(_PyPerfOutput *output);

#endif
