// How much of a thread's native stack frame records may take: a sixteenth.
//
// Part of that share is the roomy range, right below the thread's outermost
// eval loop, where blocks are as large as they like. Below it, blocks are
// tight and each loop notes what all such blocks down to its own have cost.
// Neither needs state that a library which switches stacks could upset.

#ifndef Py_INTERNAL_PERF_STACK_H
#define Py_INTERNAL_PERF_STACK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// In a shared library, reaching a thread-local variable takes a call.
#if defined(__PIC__) && !defined(__PIE__)
#  define _PyPerf_TLS_IS_SLOW 1
#  define _PyPerf_TLS __attribute__((visibility("hidden"))) _Thread_local
#else
#  define _PyPerf_TLS_IS_SLOW 0
#  define _PyPerf_TLS __attribute__((tls_model("local-exec"))) _Thread_local
#endif

typedef struct {
    uintptr_t start;
    size_t size;
} _PyPerfRange;

// Where a block of the usual size may always start: in this thread, and in
// the first thread.
extern _PyPerf_TLS _PyPerfRange _PyPerf_Roomy;
__attribute__((visibility("hidden"))) extern _PyPerfRange _PyPerf_FirstRoomy;

// False is safe: _PyPerfStack_Room() has the last word.
static inline bool
_PyPerfStack_IsRoomy(uintptr_t address)
{
    if (_PyPerf_TLS_IS_SLOW &&
        address - _PyPerf_FirstRoomy.start < _PyPerf_FirstRoomy.size) {
        return true;
    }
    return address - _PyPerf_Roomy.start < _PyPerf_Roomy.size;
}

// How many records fit between this address and the end of the roomy range:
// 0, or at least the usual block.
size_t _PyPerfStack_Room(uintptr_t address);

// How far below the roomy range an address is. 0 on another stack.
size_t _PyPerfStack_Depth(uintptr_t address);

// How many records a block may hold outside the roomy range, when such blocks
// have cost `spent` bytes already.
size_t _PyPerfStack_TightRoom(uintptr_t address, size_t spent);

// Maps the pages below this address, once for each thread. The kernel's copy
// of a stack for a profiler ends at the first page that was never touched, as
// in the middle of a large local array.
void _PyPerfStack_Touch(uintptr_t address);

#endif
