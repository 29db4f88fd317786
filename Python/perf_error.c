// Why a name could not be written, and the warnings that say so.

#include "pyconfig.h"

#include "pycore_perf_error.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pycore_perf_lock.h"

_PyPerfError _PyPerf_LastError;

// All zero if the process started without a standard error.
static struct stat first_stderr;

// Before main(), since an embedder may close the descriptor before it starts
// Python.
__attribute__((constructor)) static void
remember_stderr(void)
{
    int saved_errno = errno;
    (void)fstat(STDERR_FILENO, &first_stderr);
    errno = saved_errno;
}

// A full pipe would keep us waiting with the lock held.
static bool
can_use_stderr(void)
{
    static struct stat now;
    struct pollfd ready = {.fd = STDERR_FILENO, .events = POLLOUT};
    return fstat(STDERR_FILENO, &now) == 0 &&
           now.st_dev == first_stderr.st_dev &&
           now.st_ino == first_stderr.st_ino && poll(&ready, 1, 0) == 1;
}

int
_PyPerf_Fail(int code, const char *cause, const char *path)
{
    _PyPerf_LastError.code = code;
    _PyPerf_LastError.cause = cause;
    size_t size = strnlen(path, _PyPerf_PATH_MAX - 1);
    memmove(_PyPerf_LastError.path, path, size);
    _PyPerf_LastError.path[size] = '\0';
    return -1;
}

bool
_PyPerfError_IsTransient(const _PyPerfError *error)
{
    return error->code == ENOSPC || error->code == EDQUOT ||
           error->code == EFBIG || error->code == EMFILE ||
           error->code == ENFILE;
}

void
_PyPerf_Warn(const char *format, ...)
{
    static char line[320] = "cpython-perf: warning: ";
    const size_t start = sizeof("cpython-perf: warning: ") - 1;
    _PyPerf_Lock();
    va_list arguments;
    va_start(arguments, format);
    // clang-tidy loses track of va_start() when it reads several files.
    // NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized)
    (void)vsnprintf(line + start, sizeof(line) - start, format, arguments);
    va_end(arguments);
    size_t size = strlen(line);
    line[size] = '\n';
    if (can_use_stderr()) {
        (void)_PyPerf_Write(STDERR_FILENO, line, size + 1);
    }
    _PyPerf_Unlock();
}

void
_PyPerf_WarnOnce(const _PyPerfError *error)
{
    static bool warned;
    if (!__atomic_exchange_n(&warned, true, __ATOMIC_RELAXED)) {
        _PyPerf_Warn("%s%s%s; profiles will lack Python names%s", error->path,
                     error->path[0] ? ": " : "",
                     error->cause ? error->cause : strerror(error->code),
                     _PyPerfError_IsTransient(error) ? " until that ends"
                                                     : "");
    }
}
