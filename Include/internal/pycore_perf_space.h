// How much of /tmp our files may take. Callers hold the lock.

#ifndef Py_INTERNAL_PERF_SPACE_H
#define Py_INTERNAL_PERF_SPACE_H

#include <stdbool.h>
#include <stdint.h>

// A file is ours to remove if this name is among its first entries.
#define _PyPerf_SIGNATURE "<cpython-perf>"

// In /tmp, followed by a user's ID: when that user's files next need looking
// at. A profiler keeps the files that were last written in the seconds from A
// to B (since the epoch) by holding a read lock on those bytes of it.
#define _PyPerf_LEDGER_PREFIX ".cpython-perf-"

#define _PyPerf_KEEP_DEFAULT ((int64_t)64 << 20)
#define _PyPerf_KEEP_ALL INT64_MAX

// The budget, in bytes, for the files of processes that ended long ago.
extern int64_t _PyPerf_Keep;

// perf_space.c

// Whether the file system can give this much more without going into the
// reserve that we leave to others.
bool _PyPerfSpace_HasRoom(int fd, int64_t bytes);

// Counts a new file, and removes old ones if it is time to.
void _PyPerfSpace_AddFile(int64_t bytes);

// Counts a file's growth.
void _PyPerfSpace_AddBytes(int64_t bytes);

// perf_cleanup.c

// What may still be added, and until when, with no risk to the budgets.
typedef struct {
    int64_t bytes;
    int64_t files;
    int64_t until; // seconds since the epoch
} _PyPerfCredit;

// Removes files of ended processes, oldest first, to well within the budgets.
// `ledger` is a descriptor of that file, or -1.
_PyPerfCredit _PyPerf_RemoveOldFiles(int ledger);

#endif
