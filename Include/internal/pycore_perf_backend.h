// A backend is a file format for names. It knows nothing of the interpreter.

#ifndef Py_INTERNAL_PERF_BACKEND_H
#define Py_INTERNAL_PERF_BACKEND_H

#include <stdint.h>

#include "pycore_perf_file.h"
#include "pycore_perf_table.h"

// The longest qualified name, and the longest file name, in bytes.
#define _PyPerf_PART_MAX ((size_t)1024)
// The most that a backend writes for a run of lines, besides those two.
#define _PyPerf_RUN_OVERHEAD ((size_t)48)
// The most that it writes for one function.
#define _PyPerf_ENCODED_MAX ((size_t)1 << 20)

typedef struct {
    const char *data; // clean text, not terminated
    size_t size;
} _PyPerfString;

typedef struct {
    uintptr_t address;
    size_t size;
    _PyPerfString qualname;
    _PyPerfString file;
    int line;
    const _PyPerfRun *runs;
    size_t run_count;
} _PyPerfEntry;

typedef struct {
    const char *prefix;
    const char *suffix;
    int protection; // how the file must be mapped for profilers to find it
    bool has_lines;
    // Its entries are lines of text, and the same for any process.
    bool can_be_copied;
    // Writes what must precede a process's entries. May be NULL.
    int (*begin)(_PyPerfFile *file);
    // Returns the end of what it wrote.
    char *(*encode)(char *out, const _PyPerfEntry *entry);
} _PyPerfBackend;

extern const _PyPerfBackend _PyPerf_MapBackend;
extern const _PyPerfBackend _PyPerf_JitdumpBackend;

// Writes the start of a line of a map, up to the name.
char *_PyPerfMap_PutRange(char *out, uintptr_t address, size_t size);

// Copies a value to unaligned memory and returns the end of the copy.
static inline char *
_PyPerf_Put(char *out, const void *value, size_t size)
{
    __builtin_memcpy(out, value, size);
    return out + size;
}

// Writes py::QUALNAME:FILENAME.
static inline char *
_PyPerf_PutName(char *out, const _PyPerfEntry *entry)
{
    out = _PyPerf_Put(out, "py::", 4);
    out = _PyPerf_Put(out, entry->qualname.data, entry->qualname.size);
    out = _PyPerf_Put(out, ":", 1);
    return _PyPerf_Put(out, entry->file.data, entry->file.size);
}

#endif
