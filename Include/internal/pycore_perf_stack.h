// How much of a thread's native stack frame records may take.
//
// The answer depends on an address alone. A count would go wrong whenever a
// library switches stacks or unwinds past a trampoline.

#ifndef Py_INTERNAL_PERF_STACK_H
#define Py_INTERNAL_PERF_STACK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The block that an eval loop starts with, in records.
#define _PyPerf_USUAL_RECORDS 16

typedef struct {
    // Blocks that start in this range can have the usual size.
    uintptr_t roomy_start;
    size_t roomy_size;
    uintptr_t top;
    size_t size;
    bool measured;
} _PyPerfStack;

__attribute__((
    visibility("hidden"))) extern _Thread_local _PyPerfStack _PyPerf_Stack;

// False is safe: _PyPerfStack_Allowance() has the last word.
static inline bool
_PyPerfStack_IsRoomy(uintptr_t address)
{
    return address - _PyPerf_Stack.roomy_start < _PyPerf_Stack.roomy_size;
}

// How many records a block that starts at this address may hold. `heavy`
// says that each such block comes with extra native frames.
size_t _PyPerfStack_Allowance(uintptr_t address, bool heavy);

#endif
