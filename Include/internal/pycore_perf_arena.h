// Stubs: the address ranges that stand for Python functions. They never run,
// are never written and are never reused. Callers hold the lock.

#ifndef Py_INTERNAL_PERF_ARENA_H
#define Py_INTERNAL_PERF_ARENA_H

#include <stdbool.h>
#include <stdint.h>

// A stub's offset in the arena, plus flags in its low four bits. The sum lies
// inside the stub, so a frame record holds it as it is. 0 is no stub.
typedef uint32_t _PyPerfStub;

// How much a name says. Each value is also the flags of such a stub, so
// `stub & detail` tells whether a stub will do.
typedef enum {
    _PyPerf_FUNCTIONS = 2,
    _PyPerf_FIRST_LINES = 4, // the line where the function starts
    _PyPerf_LINES = 8 | 1,
} _PyPerfDetail;

// The stub has an address for each instruction: itself plus that
// instruction's offset in bytes.
#define _PyPerfStub_HAS_LINES 1
// The stub will do at every level of detail.
#define _PyPerfStub_ANY_DETAIL (2 | 4 | 8)

// Only a stub without lines has an even size. Readers of a map tell by that
// whether a name ends in a line number.
#define _PyPerfStub_PLAIN_SIZE 16
#define _PyPerfStub_FIRST_LINE_SIZE 15
// The bytes before the first instruction's, which stand for the first line.
#define _PyPerfStub_PROLOGUE 8

// `perf inject` maps each stub's unwinding data right behind it.
#define _PyPerfStub_GAP 112

// The arena's address. The eval loop reads it without the lock.
__attribute__((visibility("hidden"))) extern uintptr_t _PyPerf_Arena;

// Maps the arena in this process: for the first time, or afresh after a fork,
// since perf binds an inherited mapping to the parent's map.
int _PyPerfArena_Map(void);

// Finds room for a stub of this size.
bool _PyPerfArena_Take(uint32_t size, uint32_t *offset);

#endif
