// Why a name could not be written, and the warnings that say so.

#ifndef Py_INTERNAL_PERF_ERROR_H
#define Py_INTERNAL_PERF_ERROR_H

#include <stdbool.h>

#define _PyPerf_PATH_MAX 40

typedef struct {
    int code;          // an errno value
    const char *cause; // NULL where strerror(code) says it all
    char path[_PyPerf_PATH_MAX];
} _PyPerfError;

// Guarded by the lock.
extern _PyPerfError _PyPerf_LastError;

// Sets _PyPerf_LastError and returns -1.
int _PyPerf_Fail(int code, const char *cause, const char *path);

// Whether the failure is a lack of space, which may pass.
bool _PyPerfError_IsTransient(const _PyPerfError *error);

// Prints a line to the standard error that the process started with, if that
// is still descriptor 2. Not a Python warning, which could run Python code or
// become an exception. Takes the lock.
__attribute__((format(printf, 1, 2))) void _PyPerf_Warn(const char *format,
                                                        ...);

// Warns of the first such error in a process. Takes the lock.
void _PyPerf_WarnOnce(const _PyPerfError *error);

#endif
