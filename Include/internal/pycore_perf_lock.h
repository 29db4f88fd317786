// The one lock. It guards the files, the table of names and the static
// buffers, is held across fork(), and never has Python code run under it.
//
// Its holder has signals blocked. So no handler can fork or wait for the lock
// halfway through a write, and a signal that a write raises can be dropped.

#ifndef Py_INTERNAL_PERF_LOCK_H
#define Py_INTERNAL_PERF_LOCK_H

#include <sys/types.h>

// The pair leaves errno as it was.
void _PyPerf_Lock(void);
void _PyPerf_Unlock(void);

// write() that never delivers SIGXFSZ or SIGPIPE. Needs the lock.
ssize_t _PyPerf_Write(int fd, const void *data, size_t size);

// getpid() without the system call. Needs the lock.
pid_t _PyPerf_ProcessId(void);

#endif
