// Every name that this process has given, in order. The files are copies of
// this table, so whatever happens to them, no name is lost.
//
// Callers hold the lock. Adding a name invalidates pointers to the others.

#ifndef Py_INTERNAL_PERF_TABLE_H
#define Py_INTERNAL_PERF_TABLE_H

#include <stddef.h>
#include <stdint.h>

// The addresses of a stub, up to `end`, that stand for one line.
typedef struct {
    uint32_t end;
    int32_t line;
} _PyPerfRun;

// A position in the table. 0 comes before the first name.
typedef uint32_t _PyPerfCursor;

// A function's name, or a file's, which its functions share.
typedef struct __attribute__((packed, aligned(4))) {
    uint64_t key;
    uint32_t start;     // of the stub, in the arena
    int32_t line;       // where the function starts
    _PyPerfCursor file; // 0 if this is a file's name
    uint16_t text_size;
    uint16_t run_count; // 0 for a stub without lines
    _PyPerfRun runs[];  // then the text
} _PyPerfName;

static inline const char *
_PyPerfName_Text(const _PyPerfName *name)
{
    return (const char *)name + sizeof(*name) +
           name->run_count * sizeof(_PyPerfRun);
}

// Where the name with this key is, or 0.
_PyPerfCursor _PyPerfTable_Find(uint64_t key);

const _PyPerfName *_PyPerfTable_At(_PyPerfCursor cursor);

// Copies a name in. Returns where, or 0 if memory has run out.
_PyPerfCursor _PyPerfTable_Add(const _PyPerfName *name, const _PyPerfRun *runs,
                               const char *text);

// The first function's name after `cursor`, or 0.
_PyPerfCursor _PyPerfTable_Next(_PyPerfCursor cursor);

#endif
