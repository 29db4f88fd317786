// Finds the bounds of a thread's stack and shares it out.

#include "pyconfig.h"

#include "pycore_perf_stack.h"

#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#include "pycore_perf_trampoline.h"

// Blocks may fill the first eighth of a stack. Up to its half they are tight:
// small beside the native frames that they lie between. Beyond that, or
// beyond a quarter for heavy ones, there are none.
#define ROOMY_SHARE 8
#define TIGHT_SHARE 2
#define HEAVY_SHARE 4
#define TIGHT_RECORDS 6

#define UNLIMITED_STACK ((size_t)1 << 30)

typedef struct {
    uintptr_t top;
    size_t size;
    bool measured;
} Stack;

static _Thread_local Stack this_stack;

_PyPerf_TLS uintptr_t _PyPerf_RoomyFrom = UINTPTR_MAX;
_PyPerfRange _PyPerf_FirstRoomy;

// pthread_getattr_np() needs /proc for the first thread on glibc, and gives
// the size so far, not the limit, on musl.
static bool
measure_first_thread(Stack *stack, uintptr_t address)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_STACK, &limit) < 0) {
        return false;
    }
    // The program's name is the first thing that the kernel pushes.
    stack->top = getauxval(AT_EXECFN);
    stack->size =
        limit.rlim_cur < UNLIMITED_STACK ? limit.rlim_cur : UNLIMITED_STACK;
    return stack->top - address < stack->size;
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

static void
measure(Stack *stack, uintptr_t address)
{
    int saved_errno = errno;
    bool is_first = measure_first_thread(stack, address);
    if (!is_first) {
        measure_other_thread(stack);
    }
    size_t usual = _PyPerf_USUAL_RECORDS * sizeof(_PyPerfRecord);
    if (stack->size / ROOMY_SHARE > usual) {
        size_t roomy = stack->size / ROOMY_SHARE - usual;
        _PyPerf_RoomyFrom = stack->top - roomy;
        if (is_first) {
            _PyPerf_FirstRoomy = (_PyPerfRange){_PyPerf_RoomyFrom, roomy};
        }
    }
    stack->measured = true;
    errno = saved_errno;
}

size_t
_PyPerfStack_Allowance(uintptr_t address, bool heavy)
{
    Stack *stack = &this_stack;
    if (!stack->measured) {
        measure(stack, address);
    }
    size_t used = stack->top - address;
    if (used >= stack->size) {
        // A coroutine library's stack, of a size that we cannot know.
        return _PyPerf_USUAL_RECORDS;
    }
    if (_PyPerfStack_IsRoomy(address)) {
        return (stack->size / ROOMY_SHARE - used) / sizeof(_PyPerfRecord);
    }
    size_t share = heavy ? HEAVY_SHARE : TIGHT_SHARE;
    return used < stack->size / share ? TIGHT_RECORDS : 0;
}
