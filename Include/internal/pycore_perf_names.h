// Gives each distinct name a stub and keeps the names on disk.
//
// These functions take the lock, keep errno and need no interpreter.

#ifndef Py_INTERNAL_PERF_NAMES_H
#define Py_INTERNAL_PERF_NAMES_H

#include "pycore_perf_arena.h"
#include "pycore_perf_error.h"
#include "pycore_perf_table.h"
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
    uint64_t file_hash;
    uint64_t hash; // of both texts; names with one hash share a stub
    // For _PyPerf_LINES: a hash of the line table, and how to read it. The
    // reader fills at most `room` runs, and returns 0 if they are too few.
    uint64_t lines_hash;
    size_t (*read_lines)(void *code, _PyPerfRun *runs, size_t room);
    void *code;
} _PyPerfFunction;

// Stubs that stand for no function. They exist once a backend has started.
typedef struct {
    _PyPerfStub omitted; // frames that have no record
    _PyPerfStub unnamed; // functions for which there was no room
    _PyPerfStub task;    // between a task's frames and its creator's
} _PyPerfMarkers;

__attribute__((visibility("hidden"))) extern _PyPerfMarkers _PyPerf_Markers;

typedef enum {
    _PyPerf_MUST_WRITE, // fail unless every name is in the file
    _PyPerf_MAY_WAIT,   // a lack of space only delays the writing
    _PyPerf_MAY_FAIL,   // a profiler is attached, and needs no file in /tmp
} _PyPerfUrgency;

// Makes a backend the current one, with every name so far in this process's
// own file. Repeating it writes nothing.
int _PyPerfNames_Start(_PyPerfMode mode, _PyPerfUrgency urgency,
                       _PyPerfError *error);

// The last backend that started.
_PyPerfMode _PyPerfNames_Mode(void);

// Writes the file again if it has gone, and the names that had to wait.
void _PyPerfNames_Repair(void);

// While a profiler is attached, names that cannot go to /tmp go to a nameless
// file, which it opens through /proc.
void _PyPerfNames_SetAttached(bool attached);

// Gives the next function that is about to run, or returns false.
typedef bool (*_PyPerfUpcoming)(void *context, _PyPerfFunction *function);

// The function's stub. Only valid once a backend has started. The names from
// `upcoming`, which may be NULL, go along in the same write.
_PyPerfStub _PyPerfNames_Stub(const _PyPerfFunction *function,
                              _PyPerfDetail detail, _PyPerfUpcoming upcoming,
                              void *context);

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
