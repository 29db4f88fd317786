// Turns any string into text that every reader of a perf map accepts.

#ifndef Py_INTERNAL_PERF_TEXT_H
#define Py_INTERNAL_PERF_TEXT_H

#include <stddef.h>

// Code points of 1, 2 or 4 bytes each, as a str object stores them.
typedef struct {
    const void *data;
    size_t length;
    int width;
} _PyPerfText;

// Writes valid UTF-8 with no control character and no line break, shortened
// in the middle to `limit` bytes. Returns the end of what it wrote.
char *_PyPerfText_Write(char *out, const _PyPerfText *text, size_t limit);

#endif
