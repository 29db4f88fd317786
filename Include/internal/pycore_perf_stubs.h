// Stubs: the address ranges that stand for Python functions. They never run,
// are never written and are never reused. Callers hold the lock.

#ifndef Py_INTERNAL_PERF_STUBS_H
#define Py_INTERNAL_PERF_STUBS_H

#include <stdbool.h>
#include <stdint.h>

#define _PyPerfStub_SIZE 16
// `perf inject` maps each stub's unwinding data right behind it.
#define _PyPerfStub_SPACING 128
#define _PyPerfStub_LIMIT (1 << 20)

// A stub is the offset in the arena of its middle, which is the address that
// a frame record holds: some unwinders subtract one from it. 0 is no stub.
typedef uint32_t _PyPerfStub;

// What the eval loop reads, without the lock.
typedef struct {
    uintptr_t arena;
    // A stub that has no name. Those below it are void: their names were
    // lost with their file, and their functions need naming again.
    _PyPerfStub blank;
} _PyPerfStubs;

__attribute__((visibility("hidden"))) extern _PyPerfStubs _PyPerf_Stubs;

static inline bool
_PyPerfStub_IsValid(_PyPerfStub stub)
{
    return stub >= _PyPerf_Stubs.blank;
}

static inline uintptr_t
_PyPerfStub_Start(_PyPerfStub stub)
{
    return _PyPerf_Stubs.arena + stub - _PyPerfStub_SIZE / 2;
}

// Maps the arena in this process: for the first time, or afresh after a fork,
// since perf binds an inherited mapping to the parent's map.
int _PyPerfStubs_Map(void);

// The stub that was added with this key, or 0.
_PyPerfStub _PyPerfStubs_Find(uint64_t key);

// The stub that the next _PyPerfStubs_Add() takes.
_PyPerfStub _PyPerfStubs_Next(void);

// Makes sure that `count` more stubs can be added.
bool _PyPerfStubs_Reserve(uint32_t count);

void _PyPerfStubs_Add(uint64_t key, int line);

// Undoes the adding of `first` and of all later stubs. None may be in use.
void _PyPerfStubs_TakeBack(_PyPerfStub first);

// The stub that starts at an address, or 0.
_PyPerfStub _PyPerfStubs_At(uintptr_t address);

int _PyPerfStubs_Line(_PyPerfStub stub);

// Makes every stub so far void.
void _PyPerfStubs_Forget(void);

#endif
