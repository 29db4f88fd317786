// The kernel's perf events, as perfprof sets them up.

#ifndef PERFPROF_EVENTS_H
#define PERFPROF_EVENTS_H

#include <sys/types.h>

#include "records.h"

typedef struct {
    uint64_t period;     // in nanoseconds of CPU time
    uint32_t stack_size; // 0 to have the kernel follow frame pointers
    bool with_kernel;
} Sampling;

// For an event that is disabled and records nothing.
struct perf_event_attr event_idle_attribute(void);

// For one that records a thread's samples and context switches.
struct perf_event_attr event_sampling_attribute(const Sampling *sampling);

// Returns a descriptor, or -1 with errno set. A `cpu` of -1 is any.
int event_open(struct perf_event_attr *attribute, pid_t tid, int cpu);

// Gives an event a ring buffer of `size` bytes, a power of two and a whole
// number of pages. NULL, with errno set, on failure.
struct perf_event_mmap_page *event_map(int event, size_t size);

void event_unmap(struct perf_event_mmap_page *control);

static inline const uint8_t *
event_data(const struct perf_event_mmap_page *control)
{
    return (const uint8_t *)control + control->data_offset;
}

#endif
