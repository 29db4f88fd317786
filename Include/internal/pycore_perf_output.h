// An output is a backend and this process's file of it. Callers hold the lock.

#ifndef Py_INTERNAL_PERF_OUTPUT_H
#define Py_INTERNAL_PERF_OUTPUT_H

#include "pycore_perf_backend.h"
#include "pycore_perf_stubs.h"

// What the name of every stub begins with.
#define _PyPerf_PREFIX "py::"
#define _PyPerf_PREFIX_SIZE (sizeof(_PyPerf_PREFIX) - 1)

typedef struct {
    const _PyPerfBackend *backend;
    _PyPerfFile file;
    _PyPerfStub complete_below; // 0 if the file names no stub
    bool persistent;            // even then, a forked child gets a copy
} _PyPerfOutput;

// Makes the file this process's own, and fit to append to.
int _PyPerfOutput_Prepare(_PyPerfOutput *output);

// Gives `to` the names from stub `first` on. What cannot be carried over is
// named again when it next runs.
void _PyPerfOutput_Fill(_PyPerfOutput *to, const _PyPerfOutput *from,
                        _PyPerfStub first);

// Where entries are encoded. The two functions above overwrite it.
extern char _PyPerfOutput_Buffer[];

// Whether the buffer, filled up to `end`, can take one more entry.
bool _PyPerfOutput_HasRoom(const char *end);

// Appends the buffer, up to `end`.
int _PyPerfOutput_Flush(_PyPerfOutput *output, const char *end);

#endif
