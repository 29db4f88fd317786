// Keeps this process's own file in step with the table of names, through
// forks, deletions and a full disk.

#include "pyconfig.h"

#include "pycore_perf_output.h"

#include "pycore_perf_arena.h"

#define BATCH_SIZE ((size_t)64 * 1024)

static _PyPerfString
text_of(const _PyPerfName *name)
{
    return (_PyPerfString){_PyPerfName_Text(name), name->text_size};
}

static _PyPerfEntry
entry_at(_PyPerfCursor cursor)
{
    const _PyPerfName *name = _PyPerfTable_At(cursor);
    const _PyPerfRun *runs = (const _PyPerfRun *)(name + 1);
    size_t count = name->run_count;
    return (_PyPerfEntry){
        .address = _PyPerf_Arena + name->start,
        .size = count ? runs[count - 1].end : _PyPerfStub_PLAIN_SIZE,
        .qualname = text_of(name),
        .file = text_of(_PyPerfTable_At(name->file)),
        .line = name->line,
        .runs = runs,
        .run_count = count,
    };
}

// Copying is faster than encoding, and brings other writers' entries along.
static void
inherit(_PyPerfOutput *output, const _PyPerfOutput *old)
{
    bool forked = old->file.pid != 0 && old->file.pid != output->file.pid;
    if (output->backend->can_be_copied &&
        (old->written != 0 || (forked && old->persistent)) &&
        _PyPerfFile_Copy(&output->file, &old->file) == 0) {
        output->written = old->written;
    }
}

int
_PyPerfOutput_Prepare(_PyPerfOutput *output)
{
    if (_PyPerfFile_IsCurrent(&output->file)) {
        return 0;
    }
    const _PyPerfBackend *backend = output->backend;
    // Static, since the thread that names a function may be short of stack.
    static _PyPerfOutput old;
    static _PyPerfFile file;
    old = *output;
    int same = _PyPerfFile_Open(&file, &old.file, backend->prefix,
                                backend->suffix, backend->protection);
    if (same < 0) {
        return -1;
    }
    if (same) {
        _PyPerfFile_Close(&old.file);
        output->file = file;
        return 0;
    }
    bool was_empty = file.size == 0;
    if (backend->begin != NULL && backend->begin(&file) < 0) {
        _PyPerfFile_Discard(&file);
        return -1;
    }
    file.header_size = was_empty ? file.size : 0;
    output->file = file;
    output->written = 0;
    if (old.file.fd == file.fd) {
        old.file.fd = -1;
    }
    inherit(output, &old);
    _PyPerfFile_Release(&old.file);
    return 0;
}

int
_PyPerfOutput_CatchUp(_PyPerfOutput *output)
{
    static char buffer[BATCH_SIZE + _PyPerf_ENCODED_MAX];
    if (_PyPerfArena_Map() < 0 || _PyPerfOutput_Prepare(output) < 0) {
        return -1;
    }
    char *out = buffer;
    for (_PyPerfCursor at = _PyPerfTable_Next(output->written); at != 0;) {
        _PyPerfEntry entry = entry_at(at);
        out = output->backend->encode(out, &entry);
        _PyPerfCursor next = _PyPerfTable_Next(at);
        size_t size = (size_t)(out - buffer);
        // While writes fail, one name is enough to find out.
        if (next == 0 || size >= BATCH_SIZE || output->is_stuck) {
            output->is_stuck =
                _PyPerfFile_Append(&output->file, buffer, size) < 0;
            if (output->is_stuck) {
                // With no signature in it, nobody would ever remove it.
                if (output->file.size == output->file.header_size) {
                    _PyPerfFile_Discard(&output->file);
                }
                return -1;
            }
            output->written = at;
            out = buffer;
        }
        at = next;
    }
    return 0;
}

bool
_PyPerfOutput_IsWhole(_PyPerfOutput *output)
{
    return _PyPerfTable_Next(output->written) == 0 &&
           _PyPerfFile_IsInPlace(&output->file);
}
