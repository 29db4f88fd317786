// The one lock, and what must change with it when the process forks.

#include "pyconfig.h"

#include "pycore_perf_file.h"

#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t watching_forks = PTHREAD_ONCE_INIT;
static pid_t process_id;

static void
before_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void
after_fork_in_child(void)
{
    process_id = getpid();
    _PyPerf_Unlock();
}

// The C library's handlers, not Python's, which C code need not call.
static void
watch_forks(void)
{
    process_id = getpid();
    pthread_atfork(before_fork, _PyPerf_Unlock, after_fork_in_child);
}

void
_PyPerf_Lock(void)
{
    pthread_once(&watching_forks, watch_forks);
    pthread_mutex_lock(&lock);
}

void
_PyPerf_Unlock(void)
{
    pthread_mutex_unlock(&lock);
}

pid_t
_PyPerf_ProcessId(void)
{
    return process_id;
}
