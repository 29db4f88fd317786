// How much of a thread's native stack frame records may take.
//
// The answer depends on an address alone. A count would go wrong whenever a
// library switches stacks or unwinds past a trampoline.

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

// From this address up, a block of the usual size is always allowed.
extern _PyPerf_TLS uintptr_t _PyPerf_RoomyFrom;

// The same for the first thread, as a range that no other thread is in.
typedef struct {
    uintptr_t start;
    size_t size;
} _PyPerfRange;

__attribute__((visibility("hidden"))) extern _PyPerfRange _PyPerf_FirstRoomy;

// False is safe: _PyPerfStack_Allowance() has the last word.
static inline bool
_PyPerfStack_IsRoomy(uintptr_t address)
{
    if (_PyPerf_TLS_IS_SLOW &&
        address - _PyPerf_FirstRoomy.start < _PyPerf_FirstRoomy.size) {
        return true;
    }
    return address >= _PyPerf_RoomyFrom;
}

// How many records a block that starts at this address may hold. `heavy`
// says that each such block comes with extra native frames.
size_t _PyPerfStack_Allowance(uintptr_t address, bool heavy);

#endif
