// Takes one sample of a thread through an event that is open only for that.
//
// Samples must fall evenly on the thread's CPU time, whatever its waits. So
// one is due only if the thread is on a CPU when the event starts. The kernel
// has no timer under 10 µs, and the sample comes a fixed amount of CPU time
// later.

#ifndef PERFPROF_SNAPSHOT_H
#define PERFPROF_SNAPSHOT_H

#include "events.h"
#include "queue.h"

typedef enum {
    SNAPSHOT_NOT_DUE,
    SNAPSHOT_DUE,      // and handed over, unless it fell in hidden kernel code
    SNAPSHOT_NO_EVENT, // errno says why
    SNAPSHOT_REFUSED,  // by the handler
} SnapshotResult;

// The sample is given `sampling.period` as its weight. This mostly takes about
// 0.15 ms, and at most about 1 ms.
SnapshotResult snapshot_take(pid_t tid, Sampling sampling,
                             RecordHandler handle, void *context);

#endif
