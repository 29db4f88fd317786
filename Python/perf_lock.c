// The one lock, and what must change with it when the process forks.

#include "pyconfig.h"

#include "pycore_perf_lock.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t watching_forks = PTHREAD_ONCE_INIT;
static sigset_t held_back;
static pid_t process_id;

// What the holder had before it took the lock.
static sigset_t holders_mask;
static int holders_errno;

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
    // Blocking a signal that reports a fault would turn it into a kill.
    static const int faults[] = {SIGBUS,  SIGFPE, SIGILL,
                                 SIGSEGV, SIGSYS, SIGTRAP};
    sigfillset(&held_back);
    for (size_t i = 0; i < sizeof(faults) / sizeof(faults[0]); i++) {
        sigdelset(&held_back, faults[i]);
    }
    pthread_atfork(_PyPerf_Lock, _PyPerf_Unlock, after_fork_in_child);
}

void
_PyPerf_Lock(void)
{
    int saved_errno = errno;
    pthread_once(&watching_forks, watch_forks);
    sigset_t mask;
    sigemptyset(&mask);
    pthread_sigmask(SIG_BLOCK, &held_back, &mask);
    pthread_mutex_lock(&lock);
    holders_mask = mask;
    holders_errno = saved_errno;
}

void
_PyPerf_Unlock(void)
{
    sigset_t mask = holders_mask;
    int saved_errno = holders_errno;
    pthread_mutex_unlock(&lock);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    errno = saved_errno;
}

ssize_t
_PyPerf_Write(int fd, const void *data, size_t size)
{
    // A signal that the program has blocked and not yet taken is its own.
    static sigset_t signals;
    sigemptyset(&signals);
    if (sigismember(&holders_mask, SIGXFSZ) ||
        sigismember(&holders_mask, SIGPIPE)) {
        sigpending(&signals);
    }
    ssize_t count = write(fd, data, size);
    int code = errno;
    int raised = code == EFBIG ? SIGXFSZ : SIGPIPE;
    if (count < 0 && (code == EFBIG || code == EPIPE) &&
        !sigismember(&signals, raised)) {
        sigemptyset(&signals);
        sigaddset(&signals, raised);
        sigtimedwait(&signals, NULL, &(struct timespec){0});
        errno = code;
    }
    return count;
}

pid_t
_PyPerf_ProcessId(void)
{
    return process_id;
}
