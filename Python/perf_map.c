// The perf map: one "START SIZE NAME" line for each entry, in lowercase hex.

#include "pyconfig.h"

#include "pycore_perf_backend.h"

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

char *
_PyPerfMap_PutRange(char *out, uintptr_t address, size_t size)
{
    return put_field(put_field(out, address), size);
}

static char *
put_decimal(char *out, uint32_t number)
{
    if (number >= 10) {
        out = put_decimal(out, number / 10);
    }
    *out = (char)('0' + number % 10);
    return out + 1;
}

// A stub with lines takes one entry for each run.
static char *
encode(char *out, const _PyPerfEntry *entry)
{
    if (entry->run_count == 0) {
        out = _PyPerfMap_PutRange(out, entry->address, entry->size);
        return _PyPerf_Put(_PyPerf_PutName(out, entry), "\n", 1);
    }
    uint32_t start = 0;
    for (size_t i = 0; i < entry->run_count; i++) {
        const _PyPerfRun *run = &entry->runs[i];
        out =
            _PyPerfMap_PutRange(out, entry->address + start, run->end - start);
        out = _PyPerf_Put(_PyPerf_PutName(out, entry), ":", 1);
        out = _PyPerf_Put(put_decimal(out, (uint32_t)run->line), "\n", 1);
        start = run->end;
    }
    return out;
}

const _PyPerfBackend _PyPerf_MapBackend = {
    .prefix = "perf-",
    .suffix = ".map",
    .protection = PROT_NONE,
    .can_be_copied = true,
    .encode = encode,
};
