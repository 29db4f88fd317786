// The events that stay open on threads, and the ring buffers that they write
// to.

#ifndef PERFPROF_RINGS_H
#define PERFPROF_RINGS_H

#include "events.h"
#include "queue.h"

typedef struct Ring Ring;
typedef struct Event Event;

// One ring for each CPU, shared by the events of all threads. Functions that
// return int give -1 with errno set on failure.
typedef struct {
    Sampling sampling;
    Formats formats;
    Ring *rings;
    size_t ring_count;
    size_t ring_size;
    Event *events;
    size_t event_count;
    size_t event_capacity;
    uint8_t *scratch; // for a record that wraps around
} Rings;

// `size` is a power of two, and a whole number of pages.
int rings_open(Rings *rings, Sampling sampling, const int *cpus, size_t count,
               size_t size);

int rings_descriptor(const Rings *rings, size_t index);

// Samples a thread, and the threads and processes that it starts from now on.
int rings_attach(Rings *rings, pid_t tid, bool from_exec);

// For the attached threads, and for threads that start from now on.
void rings_set_period(Rings *rings, uint64_t period);

// Closes the events from `first` up to `end`, counted in the order of opening,
// and with them those that other threads have inherited. A `tid` other
// than 0 spares those of other threads.
void rings_detach(Rings *rings, size_t first, size_t end, pid_t tid);

// Hands over the records up to a time on CLOCK_MONOTONIC, in order. That time
// must have passed: whatever a record depends on is then in some ring.
bool rings_drain(Rings *rings, uint64_t until, RecordHandler handle,
                 void *context);

void rings_close(Rings *rings);

#endif
