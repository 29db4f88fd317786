#include "snapshot.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

// In nanoseconds: of CPU time until the sample, and of waiting for that.
#define DELAY UINT64_C(10000)
#define PATIENCE 1000000

// The ring never wraps around. Besides a stack, it holds this many bytes.
#define RING_SPARE (8 << 10)

// In a sample: the event's count, after the header, IDs, time and period.
#define COUNT_OFFSET 32

static uint64_t
now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

// A timer that expires in hidden kernel code takes no sample, and starts
// again.
static bool
fell_in_kernel(const Sampling *sampling, uint64_t count)
{
    return !sampling->with_kernel && count >= 2 * DELAY;
}

static SnapshotResult
await_sample(int event, const struct perf_event_mmap_page *control,
             const Sampling *sampling, Bytes *sample)
{
    // The event disables itself after one sample.
    if (ioctl(event, PERF_EVENT_IOC_REFRESH, 1) < 0) {
        return SNAPSHOT_NO_EVENT;
    }
    uint64_t start = now(), at = 0;
    while (true) {
        uint64_t waited = now() - start;
        while (at < __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE)) {
            const uint8_t *data = event_data(control) + at;
            struct perf_event_header header;
            memcpy(&header, data, sizeof(header));
            if (header.type == PERF_RECORD_SAMPLE) {
                if (!fell_in_kernel(sampling, load64(data + COUNT_OFFSET))) {
                    *sample = (Bytes){data, header.size};
                }
                return SNAPSHOT_DUE;
            }
            if (at == 0 && !(header.misc & PERF_RECORD_MISC_SWITCH_OUT)) {
                return SNAPSHOT_NOT_DUE;
            }
            at += header.size;
        }
        // A sleep would keep the event open for several times as long.
        if (waited < 5 * DELAY) {
            continue;
        }
        uint64_t count = 0;
        if (read(event, &count, sizeof(count)) < 0 || count == 0) {
            return SNAPSHOT_NOT_DUE;
        }
        if (waited > PATIENCE) {
            return fell_in_kernel(sampling, count) ? SNAPSHOT_DUE
                                                   : SNAPSHOT_NOT_DUE;
        }
        nanosleep(&(struct timespec){.tv_nsec = DELAY}, NULL);
    }
}

static bool
hand_over(const struct perf_event_attr *attribute, Bytes sample,
          uint64_t weight, RecordHandler handle, void *context)
{
    Formats formats = {0};
    Bytes described = {(const uint8_t *)attribute, sizeof(*attribute)};
    formats_add(&formats, format_from(described, true), (Bytes){0});
    Record record;
    if (!record_decode(&formats, sample, &record)) {
        return true;
    }
    record.period = weight;
    return handle(context, &record);
}

SnapshotResult
snapshot_take(pid_t tid, Sampling sampling, RecordHandler handle,
              void *context)
{
    struct perf_event_attr attribute = event_sampling_attribute(&sampling);
    attribute.sample_period = DELAY;
    attribute.sample_type |= PERF_SAMPLE_READ;
    int event = event_open(&attribute, tid, -1);
    if (event < 0) {
        return SNAPSHOT_NO_EVENT;
    }
    size_t size = (size_t)sysconf(_SC_PAGESIZE);
    while (size < sampling.stack_size + RING_SPARE) {
        size *= 2;
    }
    struct perf_event_mmap_page *control = event_map(event, size);
    Bytes sample = {0};
    SnapshotResult result =
        control ? await_sample(event, control, &sampling, &sample)
                : SNAPSHOT_NO_EVENT;
    if (sample.size > 0 &&
        !hand_over(&attribute, sample, sampling.period, handle, context)) {
        result = SNAPSHOT_REFUSED;
    }
    int code = errno;
    if (control != NULL) {
        event_unmap(control);
    }
    close(event);
    errno = code;
    return result;
}
