// The runtime's periodic work: answering perfprof, and repairing the file.
//
// A thread or a timer of our own would change what a program does. So calls
// and backward jumps burn a thread's fuel, and it ticks when that runs out.

#include "Python.h"

#include "pycore_perf.h"

#if _PyPerf_ENABLED

#  define REPAIR_INTERVAL_MS 2000

// Fuel doubles, up to this, while it lasts less than FAST_MS. The limit
// bounds the wait when a fast program turns slow.
#  define MOST_FUEL 1024
#  define FAST_MS 10

static int64_t
coarse_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static int
refill(int64_t now)
{
    static _Thread_local struct {
        int64_t time;
        int fuel;
    } last;
    int doubled = Py_MIN(2 * last.fuel + 1, MOST_FUEL);
    last.fuel = now - last.time < FAST_MS ? doubled : 0;
    last.time = now;
    return last.fuel;
}

void
_PyPerf_Tick(_PyPerfLoop *loop, _PyPerfSlot *slot, PyThreadState *tstate)
{
    static int64_t next_repair;
    int64_t now = coarse_milliseconds();
    tstate->_perf_fuel = refill(now);
    if (__atomic_load_n(&_PyPerf_Remote.request, __ATOMIC_RELAXED) !=
        __atomic_load_n(&_PyPerf_Remote.answered, __ATOMIC_RELAXED)) {
        _PyPerf_AnswerRemote();
    }
    if (!_PyPerf_Active(tstate->interp)) {
        return;
    }
    if (_PyPerf_Remote.answered != 0 && loop->recording) {
        _PyPerfStack_Touch((uintptr_t)slot);
    }
    if (loop->recording && loop->recording != _PyPerf_Detail) {
        loop->expected = _PyPerf_RESIZE;
    }
    if (now >= __atomic_load_n(&next_repair, __ATOMIC_RELAXED)) {
        __atomic_store_n(&next_repair, now + REPAIR_INTERVAL_MS,
                         __ATOMIC_RELAXED);
        _PyPerfNames_Repair();
    }
}

#endif
