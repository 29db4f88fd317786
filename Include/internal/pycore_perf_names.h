// Gives each distinct name a stub and keeps the names on disk.
//
// These functions take the lock, keep errno and need no interpreter.

#ifndef Py_INTERNAL_PERF_NAMES_H
#define Py_INTERNAL_PERF_NAMES_H

#include "pycore_perf_file.h"
#include "pycore_perf_stubs.h"
#include "pycore_perf_text.h"

// The values are those of PyConfig.perf_profiling.
typedef enum {
    _PyPerf_OFF = 0,
    _PyPerf_MAP = 1,
    _PyPerf_JITDUMP = 2,
} _PyPerfMode;

typedef struct {
    _PyPerfText qualname;
    _PyPerfText file;
    int line;
    uint64_t hash; // of both texts; names with one hash share a stub
} _PyPerfFunction;

// Makes a backend the current one, with every name so far in this process's
// own file. Repeating it writes nothing.
int _PyPerfNames_Start(_PyPerfMode mode, _PyPerfError *error);

// The last backend that started.
_PyPerfMode _PyPerfNames_Mode(void);

// Gives the next function that is about to run, or returns false.
typedef bool (*_PyPerfUpcoming)(void *context, _PyPerfFunction *function);

// The function's stub, with its name on disk. Where that cannot be had, a
// stub shared by all such functions. Only valid once a backend has started.
// The names from `upcoming`, which may be NULL, go along in the same write.
_PyPerfStub _PyPerfNames_Stub(const _PyPerfFunction *function,
                              _PyPerfUpcoming upcoming, void *context);

// The stub that stands in for frames that have no record.
_PyPerfStub _PyPerfNames_Omitted(void);

// The map as other code generators use it. These return 0 or -1.
int _PyPerfNames_OpenMap(void);
int _PyPerfNames_WriteMap(uintptr_t address, size_t size,
                          const _PyPerfText *name);
int _PyPerfNames_CopyMap(const char *path);
void _PyPerfNames_CloseMap(void);

// Whether a forked child gets its parent's map even if that names no stub.
void _PyPerfNames_SetPersistent(bool persistent);
void _PyPerfNames_AfterFork(void);

#endif
