// The switch that `python -m perfprof record -p PID` throws from outside.
// Lib/perfprof knows this layout by the cookie: change both together.

#ifndef Py_INTERNAL_PERF_REMOTE_H
#define Py_INTERNAL_PERF_REMOTE_H

#include <stdint.h>

enum {
    _PyPerfRemote_SWITCH_ON = 1,
    _PyPerfRemote_RESTORE = 2,
};

typedef struct {
    char cookie[16];
    void *self;
    uint32_t request;     // the one field written from outside; 0 once done
    uint32_t switched_on; // profiling is on because of a request
    uint32_t backend;     // a _PyPerfMode
    uint32_t active;      // in the main interpreter
    int32_t error;        // errno of the last request
    // How to make the eval loops look: set this bit in each eval breaker.
    uint32_t poke_bit;
    void *interpreters; // address of the head of the list
    uint32_t interp_next;
    uint32_t interp_threads;
    uint32_t thread_next;
    uint32_t breaker_offset;
    uint32_t breaker_per_thread; // or else per interpreter
} _PyPerfRemote;

__attribute__((visibility("hidden"))) extern _PyPerfRemote _PyPerf_Remote;

static inline uint32_t
_PyPerfRemote_Request(void)
{
    return __atomic_load_n(&_PyPerf_Remote.request, __ATOMIC_RELAXED);
}

#endif
