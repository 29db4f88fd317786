// A backend is a file format for names. It knows nothing of the interpreter.

#ifndef Py_INTERNAL_PERF_BACKEND_H
#define Py_INTERNAL_PERF_BACKEND_H

#include <stdint.h>

#include "pycore_perf_file.h"

// The longest qualified name, and the longest file name, in bytes.
#define _PyPerf_PART_MAX ((size_t)1024)
#define _PyPerf_NAME_MAX (2 * _PyPerf_PART_MAX + sizeof("py:::"))
// The most that a backend writes for one entry.
#define _PyPerf_ENCODED_MAX (4 * _PyPerf_NAME_MAX)

typedef struct {
    uintptr_t address;
    size_t size;
    const char *name; // clean text, not terminated
    size_t name_size;
    size_t file_size; // the file name is the end of the name
    int line;
} _PyPerfEntry;

typedef struct {
    const char *prefix;
    const char *suffix;
    int protection; // how the file must be mapped for profilers to find it
    bool has_lines;
    // Writes what must precede a process's entries. May be NULL.
    int (*begin)(_PyPerfFile *file);
    // Returns the end of what it wrote.
    char *(*encode)(char *out, const _PyPerfEntry *entry);
    // Reads the address and name of the first item, and returns the item's
    // size, or 0 if it is incomplete. The address is 0 if it names nothing.
    size_t (*decode)(const char *data, size_t size, _PyPerfEntry *entry);
    // Appends a piece of another process's file to a _PyPerfFile. NULL if
    // entries have to be encoded again for each process.
    _PyPerfConsumer copy;
} _PyPerfBackend;

extern const _PyPerfBackend _PyPerf_MapBackend;
extern const _PyPerfBackend _PyPerf_JitdumpBackend;

// Copies a value to unaligned memory and returns the end of the copy.
static inline char *
_PyPerf_Put(char *out, const void *value, size_t size)
{
    __builtin_memcpy(out, value, size);
    return out + size;
}

#endif
