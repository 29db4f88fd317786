// Finds the bounds of a thread's stack and shares it out.

#include "pyconfig.h"

#include "pycore_perf_stack.h"

#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pycore_perf_asm.h"

#define SHARE 16
// Of that, for the blocks that go past a limit and for naming a function.
#define RESERVE ((size_t)2048)
// Of the rest, in eighths.
#define ROOMY_EIGHTHS 5
#define TIGHT_RECORDS 6

#define USUAL_SIZE (_PyPerf_USUAL_RECORDS * sizeof(_PyPerfRecord))
#define UNLIMITED_STACK ((size_t)1 << 30)
// The kernel leaves at least this much room for the first thread's stack.
#define SMALLEST_GAP ((size_t)128 << 20)

// Twice what a profiler can copy, and the smallest page on any target.
#define TOUCHED_SIZE ((size_t)128 * 1024)
#define PAGE_STEP 4096

typedef struct {
    uintptr_t top;
    size_t size;
    size_t roomy;     // bytes for the roomy range
    size_t tight;     // and for the blocks below it
    uintptr_t anchor; // above every address at which a loop has started
    bool measured;
    bool is_first;
    bool is_touched;
} Stack;

static _Thread_local Stack this_stack;

_PyPerf_TLS _PyPerfRange _PyPerf_Roomy;
_PyPerfRange _PyPerf_FirstRoomy;

static struct {
    bool is_known;
    pthread_t thread;
    size_t gap; // below its stack, before other mappings begin
} first;

static size_t
stack_limit(void)
{
    struct rlimit limit;
    bool is_finite = getrlimit(RLIMIT_STACK, &limit) == 0 &&
                     limit.rlim_cur < UNLIMITED_STACK;
    return is_finite ? limit.rlim_cur : UNLIMITED_STACK;
}

static bool
leads_process(void)
{
    return syscall(SYS_gettid) == getpid();
}

// An address cannot tell the first thread from others once the limit has been
// raised, nor can a thread ID once another thread has forked.
__attribute__((constructor)) static void
remember_first_thread(void)
{
    first.is_known = leads_process();
    first.thread = pthread_self();
    first.gap = stack_limit() > SMALLEST_GAP ? stack_limit() : SMALLEST_GAP;
}

// pthread_getattr_np() needs /proc for the first thread on glibc, and gives
// the size so far, not the limit, on musl.
static bool
measure_first_thread(Stack *stack, uintptr_t address)
{
    // The program's name is the first thing that the kernel pushes.
    stack->top = getauxval(AT_EXECFN);
    stack->size = stack_limit() < first.gap ? stack_limit() : first.gap;
    if (first.is_known) {
        return pthread_equal(pthread_self(), first.thread);
    }
    return leads_process() && stack->top - address < stack->size;
}

static void
measure_other_thread(Stack *stack)
{
    pthread_attr_t attributes;
    void *bottom = NULL;
    stack->size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &bottom, &stack->size);
        pthread_attr_destroy(&attributes);
    }
    stack->top = (uintptr_t)bottom + stack->size;
}

static __attribute__((noinline)) void
measure(Stack *stack, uintptr_t address)
{
    int saved_errno = errno;
    stack->is_first = measure_first_thread(stack, address);
    if (!stack->is_first) {
        measure_other_thread(stack);
    }
    size_t share = stack->size / SHARE;
    share -= share / 4 < RESERVE ? share / 4 : RESERVE;
    stack->roomy = share / 8 * ROOMY_EIGHTHS;
    stack->tight = share - stack->roomy;
    stack->measured = true;
    errno = saved_errno;
}

// NULL for an address on a coroutine library's stack, of unknown size.
static const Stack *
stack_at(uintptr_t address)
{
    Stack *stack = &this_stack;
    if (!stack->measured) {
        measure(stack, address);
    }
    if (stack->top - address >= stack->size) {
        return NULL;
    }
    if (address >= stack->anchor) {
        // With a margin, since callers differ in where they take an address.
        stack->anchor = address + USUAL_SIZE;
        if (stack->roomy > USUAL_SIZE) {
            size_t size = stack->roomy - USUAL_SIZE;
            _PyPerf_Roomy = (_PyPerfRange){stack->anchor - size, size};
        }
        if (stack->is_first) {
            _PyPerf_FirstRoomy = _PyPerf_Roomy;
        }
    }
    return stack;
}

size_t
_PyPerfStack_Room(uintptr_t address)
{
    const Stack *stack = stack_at(address);
    if (stack == NULL || !_PyPerfStack_IsRoomy(address)) {
        return 0;
    }
    return (stack->roomy - (stack->anchor - address)) / sizeof(_PyPerfRecord);
}

size_t
_PyPerfStack_Depth(uintptr_t address)
{
    const Stack *stack = stack_at(address);
    if (stack == NULL || _PyPerfStack_IsRoomy(address)) {
        return 0;
    }
    return stack->anchor - _PyPerf_Roomy.size - address;
}

size_t
_PyPerfStack_TightRoom(uintptr_t address, size_t spent)
{
    size_t records = stack_at(address) ? TIGHT_RECORDS : _PyPerf_USUAL_RECORDS;
    return spent < this_stack.tight ? records : 0;
}

// Reading takes no memory: each page is the kernel's shared one of zeros.
__attribute__((no_sanitize_address)) void
_PyPerfStack_Touch(uintptr_t address)
{
    if (this_stack.is_touched || stack_at(address) == NULL) {
        return;
    }
    this_stack.is_touched = true;
    size_t left = this_stack.size - (this_stack.top - address);
    size_t size = left / 2 < TOUCHED_SIZE ? left / 2 : TOUCHED_SIZE;
    for (size_t offset = PAGE_STEP; offset < size; offset += PAGE_STEP) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        (void)*(const volatile char *)(address - offset);
    }
}
