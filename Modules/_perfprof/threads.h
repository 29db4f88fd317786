// Accounts for each thread's time, from the records of its context switches.
//
// A thread that leaves the CPU at 10, is seen waiting at 12 and returns at 15
// has 5 added to `blocked`, and yields a Wait from 10 to 15. Records are read
// late, so the look at 12 may be known before the switch at 10 is.

#ifndef PERFPROF_THREADS_H
#define PERFPROF_THREADS_H

#include "hashmap.h"

typedef enum {
    THREAD_UNKNOWN, // as it was when the recording began
    THREAD_RUNNING,
    THREAD_PREEMPTED,
    THREAD_BLOCKED,
} ThreadState;

typedef struct {
    uint32_t pid;
    uint32_t state; // a ThreadState
    uint64_t since;
    // Nanoseconds since the last call of thread_settle().
    uint64_t running, preempted, blocked;
    uint64_t turns; // on a CPU, in that time
    // Since they were last reset: its turns on a CPU, and their nanoseconds.
    uint64_t recent_turns, recent_running;
    // What the last look found, until the wait that it saw has ended.
    uint64_t sight; // 0 for no look
    uint64_t seen_at;
} Thread;

typedef struct {
    uint64_t sight; // 0 if there is no wait to report
    uint64_t start, end;
} Wait;

// Moves a thread to a new state.
Wait thread_switch(Thread *thread, ThreadState state, uint64_t time);

// Brings the totals up to a time. The current wait goes on.
Wait thread_settle(Thread *thread, uint64_t time);

#endif
