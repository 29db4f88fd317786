// The perf map: one "START SIZE NAME" line for each entry, in lowercase hex.

#include "pyconfig.h"

#include "pycore_perf_backend.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

// Writes a number and the space after it.
static char *
put_field(char *out, uint64_t number)
{
    size_t digits = (size_t)(64 - __builtin_clzll(number | 1) + 3) / 4;
    for (size_t i = digits; i > 0; i--, number >>= 4) {
        out[i - 1] = "0123456789abcdef"[number & 0xf];
    }
    out[digits] = ' ';
    return out + digits + 1;
}

static char *
encode(char *out, const _PyPerfEntry *entry)
{
    out = put_field(out, entry->address);
    out = put_field(out, entry->size);
    out = _PyPerf_Put(out, entry->name, entry->name_size);
    return _PyPerf_Put(out, "\n", 1);
}

static size_t
decode(const char *data, size_t size, _PyPerfEntry *entry)
{
    const char *end = memchr(data, '\n', size);
    if (end == NULL) {
        return 0;
    }
    const char *first = memchr(data, ' ', (size_t)(end - data));
    const char *second =
        first ? memchr(first + 1, ' ', (size_t)(end - first - 1)) : NULL;
    if (second != NULL && first > data) {
        entry->address = (uintptr_t)strtoull(data, NULL, 16);
        entry->name = second + 1;
        entry->name_size = (size_t)(end - entry->name);
    }
    return (size_t)(end - data) + 1;
}

// Whole lines at a time, since another writer may append between two pieces.
static ssize_t
copy(void *file, const char *data, size_t size, bool must)
{
    size_t whole = size;
    while (!must && whole > 0 && data[whole - 1] != '\n') {
        whole--;
    }
    if (_PyPerfFile_Append(file, data, whole) < 0 ||
        (must && _PyPerfFile_Append(file, "\n", 1) < 0)) {
        return -1;
    }
    return (ssize_t)whole;
}

const _PyPerfBackend _PyPerf_MapBackend = {
    .prefix = "perf-",
    .suffix = ".map",
    .protection = PROT_NONE,
    .encode = encode,
    .decode = decode,
    .copy = copy,
};
