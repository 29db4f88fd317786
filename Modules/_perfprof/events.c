#include "events.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct perf_event_attr
event_idle_attribute(void)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .size = PERF_ATTR_SIZE_VER5,
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
}

struct perf_event_attr
event_sampling_attribute(const Sampling *sampling)
{
    struct perf_event_attr a = event_idle_attribute();
    a.config = PERF_COUNT_SW_CPU_CLOCK;
    a.sample_period = sampling->period;
    a.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
                    PERF_SAMPLE_CALLCHAIN;
    if (sampling->stack_size > 0) {
        a.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        a.sample_regs_user =
            1ULL << REGISTER_PC | 1ULL << REGISTER_SP | 1ULL << REGISTER_FP;
        a.sample_regs_user |= 1ULL << REGISTER_LR;
        a.sample_stack_user = sampling->stack_size;
        a.exclude_callchain_user = 1;
    }
    a.exclude_kernel = a.exclude_callchain_kernel = !sampling->with_kernel;
    a.sample_id_all = a.context_switch = 1;
    return a;
}

int
event_open(struct perf_event_attr *attribute, pid_t tid, int cpu)
{
    return (int)syscall(SYS_perf_event_open, attribute, tid, cpu, -1,
                        PERF_FLAG_FD_CLOEXEC);
}

struct perf_event_mmap_page *
event_map(int event, size_t size)
{
    void *mapping = mmap(NULL, (size_t)sysconf(_SC_PAGESIZE) + size,
                         PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
    if (mapping == MAP_FAILED) {
        errno = ENOMEM; // EPERM would suggest another remedy
        return NULL;
    }
    return mapping;
}

void
event_unmap(struct perf_event_mmap_page *control)
{
    munmap(control, control->data_offset + control->data_size);
}
