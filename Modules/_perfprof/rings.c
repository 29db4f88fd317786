#include "rings.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define LARGEST_RECORD 65536
// A ring wakes its reader when it is this share full.
#define WAKE_SHARE 4

struct Ring {
    int cpu;
    int descriptor;
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    uint64_t head, tail;
    uint64_t next_time; // of the record at the tail; UINT64_MAX for none
};

struct Event {
    int descriptor;
    pid_t tid;
};

static struct perf_event_attr
sampling_attribute(const Sampling *sampling)
{
    struct perf_event_attr a = event_sampling_attribute(sampling);
    a.inherit = a.task = a.comm = a.comm_exec = a.mmap = a.mmap2 = 1;
    // A process maps its perf map, whose name has the PID as it sees it.
    a.mmap_data = 1;
    return a;
}

// The ring belongs to an idle event on our own process, which outlives every
// thread that writes to it.
static int
open_ring(Ring *ring, int cpu, size_t size)
{
    struct perf_event_attr attribute = event_idle_attribute();
    attribute.watermark = 1;
    attribute.wakeup_watermark = (uint32_t)(size / WAKE_SHARE);
    *ring = (Ring){.cpu = cpu, .descriptor = event_open(&attribute, 0, cpu)};
    if (ring->descriptor < 0) {
        return -1;
    }
    ring->control = event_map(ring->descriptor, size);
    if (ring->control == NULL) {
        close(ring->descriptor);
        return -1;
    }
    ring->data = event_data(ring->control);
    return 0;
}

int
rings_open(Rings *rings, Sampling sampling, const int *cpus, size_t count,
           size_t size)
{
    *rings = (Rings){.sampling = sampling,
                     .rings = calloc(count, sizeof(Ring)),
                     .ring_size = size,
                     .scratch = malloc(LARGEST_RECORD)};
    struct perf_event_attr attribute = sampling_attribute(&sampling);
    Bytes bytes = {(const uint8_t *)&attribute, sizeof(attribute)};
    formats_add(&rings->formats, format_from(bytes, true), (Bytes){0});
    if (rings->rings == NULL) {
        free(rings->scratch);
        *rings = (Rings){0};
        return -1;
    }
    bool ok = rings->scratch != NULL;
    while (ok && rings->ring_count < count) {
        size_t index = rings->ring_count;
        ok = open_ring(&rings->rings[index], cpus[index], size) == 0;
        rings->ring_count += ok;
    }
    if (!ok) {
        int code = errno;
        rings_close(rings);
        errno = code;
    }
    return ok ? 0 : -1;
}

int
rings_descriptor(const Rings *rings, size_t index)
{
    return rings->rings[index].descriptor;
}

static int
add_event(Rings *rings, struct perf_event_attr *attribute, pid_t tid, int cpu)
{
    if (!array_reserve(&rings->events, &rings->event_capacity,
                       rings->event_count, sizeof(Event))) {
        return -1;
    }
    int event = event_open(attribute, tid, cpu);
    if (event >= 0) {
        rings->events[rings->event_count++] = (Event){event, tid};
    }
    return event;
}

int
rings_attach(Rings *rings, pid_t tid, bool from_exec)
{
    // The kernel swaps the events of a thread and its child if they are all
    // alike. Ours would then end with the child, and their period could no
    // longer be set. One idle event that is not inherited prevents that.
    struct perf_event_attr attribute = event_idle_attribute();
    if (add_event(rings, &attribute, tid, -1) < 0) {
        return -1;
    }
    attribute = sampling_attribute(&rings->sampling);
    attribute.disabled = attribute.enable_on_exec = from_exec;
    for (size_t i = 0; i < rings->ring_count; i++) {
        const Ring *ring = &rings->rings[i];
        int event = add_event(rings, &attribute, tid, ring->cpu);
        if (event < 0 ||
            ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, ring->descriptor)) {
            return -1;
        }
    }
    return 0;
}

void
rings_set_period(Rings *rings, uint64_t period)
{
    rings->sampling.period = period;
    for (size_t i = 0; i < rings->event_count; i++) {
        (void)ioctl(rings->events[i].descriptor, PERF_EVENT_IOC_PERIOD,
                    &period);
    }
}

void
rings_detach(Rings *rings, size_t first, size_t end, pid_t tid)
{
    size_t kept = 0;
    for (size_t i = 0; i < rings->event_count; i++) {
        if (i >= first && i < end && (!tid || rings->events[i].tid == tid)) {
            close(rings->events[i].descriptor);
        }
        else {
            rings->events[kept++] = rings->events[i];
        }
    }
    rings->event_count = kept;
}

// Records are multiples of 8 bytes long, so no word wraps around.
static uint64_t
word_at(const Rings *rings, const Ring *ring, uint64_t position)
{
    return load64(ring->data + (position & (rings->ring_size - 1)));
}

static struct perf_event_header
header_at_tail(const Rings *rings, const Ring *ring)
{
    struct perf_event_header header;
    uint64_t word = word_at(rings, ring, ring->tail);
    memcpy(&header, &word, sizeof(header));
    return header;
}

// The time is a sample's second field, and the last one of any other record.
static void
peek(const Rings *rings, Ring *ring)
{
    ring->next_time = UINT64_MAX;
    if (ring->tail < ring->head) {
        struct perf_event_header header = header_at_tail(rings, ring);
        size_t at = header.type == PERF_RECORD_SAMPLE ? 16 : header.size - 8;
        ring->next_time = word_at(rings, ring, ring->tail + at);
    }
}

static Bytes
record_at_tail(const Rings *rings, const Ring *ring)
{
    size_t size = header_at_tail(rings, ring).size;
    size_t start = ring->tail & (rings->ring_size - 1);
    size_t before_end = rings->ring_size - start;
    if (size <= before_end) {
        return (Bytes){ring->data + start, size};
    }
    memcpy(rings->scratch, ring->data + start, before_end);
    memcpy(rings->scratch + before_end, ring->data, size - before_end);
    return (Bytes){rings->scratch, size};
}

static Ring *
earliest(const Rings *rings)
{
    Ring *found = rings->rings;
    for (size_t i = 1; i < rings->ring_count; i++) {
        if (rings->rings[i].next_time < found->next_time) {
            found = &rings->rings[i];
        }
    }
    return found;
}

bool
rings_drain(Rings *rings, uint64_t until, RecordHandler handle, void *context)
{
    for (size_t i = 0; i < rings->ring_count; i++) {
        Ring *ring = &rings->rings[i];
        ring->head =
            __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
        peek(rings, ring);
    }
    bool ok = true;
    while (ok && rings->ring_count > 0) {
        Ring *ring = earliest(rings);
        if (ring->next_time == UINT64_MAX || ring->next_time > until) {
            break;
        }
        Bytes bytes = record_at_tail(rings, ring);
        Record record;
        ok = !record_decode(&rings->formats, bytes, &record) ||
             handle(context, &record);
        ring->tail += bytes.size;
        __atomic_store_n(&ring->control->data_tail, ring->tail,
                         __ATOMIC_RELEASE);
        peek(rings, ring);
    }
    return ok;
}

void
rings_close(Rings *rings)
{
    rings_detach(rings, 0, rings->event_count, 0);
    for (size_t i = 0; i < rings->ring_count; i++) {
        event_unmap(rings->rings[i].control);
        close(rings->rings[i].descriptor);
    }
    free(rings->events);
    free(rings->rings);
    free(rings->scratch);
    *rings = (Rings){0};
}
