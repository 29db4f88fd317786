// Keeps one spare chunk of the Python frames' stack. For pystate.c alone.
//
// Without it, a loop whose calls cross the end of a chunk maps, faults in and
// unmaps a new one on each turn. Later 3.13 releases keep one themselves.

#ifndef Py_INTERNAL_PERF_CHUNKS_H
#define Py_INTERNAL_PERF_CHUNKS_H

#define _PyPerf_CHUNK_SIZE ((size_t)16 * 1024)

static void *_PyPerf_SpareChunk;

static inline void *
_PyPerf_AllocateChunk(size_t size)
{
    void *spare = NULL;
    if (size == _PyPerf_CHUNK_SIZE) {
        spare =
            __atomic_exchange_n(&_PyPerf_SpareChunk, NULL, __ATOMIC_ACQUIRE);
    }
    return spare != NULL ? spare : _PyObject_VirtualAlloc(size);
}

static inline void
_PyPerf_FreeChunk(void *chunk, size_t size)
{
    if (size == _PyPerf_CHUNK_SIZE) {
        chunk =
            __atomic_exchange_n(&_PyPerf_SpareChunk, chunk, __ATOMIC_ACQ_REL);
    }
    if (chunk != NULL) {
        _PyObject_VirtualFree(chunk, size);
    }
}

#define _PyObject_VirtualAlloc _PyPerf_AllocateChunk
#define _PyObject_VirtualFree _PyPerf_FreeChunk

#endif
