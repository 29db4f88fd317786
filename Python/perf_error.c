// Why a name could not be written, and the one warning that says so.

#include "pyconfig.h"

#include "pycore_perf_file.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

_PyPerfError _PyPerf_LastError;

int
_PyPerf_Fail(int code, const char *cause, const char *path)
{
    _PyPerf_LastError.code = code;
    _PyPerf_LastError.cause = cause;
    (void)snprintf(_PyPerf_LastError.path, _PyPerf_PATH_MAX, "%s", path);
    return -1;
}

void
_PyPerf_WarnOnce(const _PyPerfError *error)
{
    static bool warned;
    if (__atomic_exchange_n(&warned, true, __ATOMIC_RELAXED)) {
        return;
    }
    char text[256];
    (void)snprintf(text, sizeof(text),
                   "cpython-perf: warning: %s%s%s; "
                   "profiles will lack Python names\n",
                   error->path, error->path[0] ? ": " : "",
                   error->cause ? error->cause : strerror(error->code));
    if (write(STDERR_FILENO, text, strlen(text)) < 0) {
        return; // there is nowhere else to say it
    }
}
