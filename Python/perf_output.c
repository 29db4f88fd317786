// Keeps one invariant: every stub in use is named in this process's own file.
// The files are the only store of names, so after a fork, a deletion or a
// change of backend, the old file fills the new one.

#include "pyconfig.h"

#include "pycore_perf_output.h"

#include <errno.h>
#include <string.h>

char _PyPerfOutput_Buffer[8 * _PyPerf_ENCODED_MAX];

bool
_PyPerfOutput_HasRoom(const char *end)
{
    return end + _PyPerf_ENCODED_MAX <=
           _PyPerfOutput_Buffer + sizeof(_PyPerfOutput_Buffer);
}

int
_PyPerfOutput_Flush(_PyPerfOutput *output, const char *end)
{
    return _PyPerfFile_Append(&output->file, _PyPerfOutput_Buffer,
                              (size_t)(end - _PyPerfOutput_Buffer));
}

typedef struct {
    const _PyPerfBackend *from;
    _PyPerfOutput *to;
    _PyPerfStub first;
} Transfer;

// Restores what a file does not keep. False for another writer's entry.
static bool
complete_entry(_PyPerfEntry *entry, _PyPerfStub first)
{
    _PyPerfStub stub = _PyPerfStubs_At(entry->address);
    if (stub < first || stub <= _PyPerf_Stubs.blank ||
        entry->name_size < _PyPerf_PREFIX_SIZE ||
        entry->name_size > _PyPerf_NAME_MAX) {
        return false;
    }
    const char *end = entry->name + entry->name_size;
    const char *colon = memchr(entry->name + _PyPerf_PREFIX_SIZE, ':',
                               entry->name_size - _PyPerf_PREFIX_SIZE);
    entry->file_size = colon ? (size_t)(end - colon - 1) : 0;
    entry->size = _PyPerfStub_SIZE;
    entry->line = _PyPerfStubs_Line(stub);
    return true;
}

static ssize_t
transfer_piece(void *context, const char *data, size_t size, bool must)
{
    const Transfer *transfer = context;
    char *out = _PyPerfOutput_Buffer;
    size_t taken = 0;
    while (_PyPerfOutput_HasRoom(out)) {
        _PyPerfEntry entry = {0};
        size_t item =
            transfer->from->decode(data + taken, size - taken, &entry);
        if (item == 0) {
            break;
        }
        taken += item;
        if (complete_entry(&entry, transfer->first)) {
            out = transfer->to->backend->encode(out, &entry);
        }
    }
    if (must && taken == 0) {
        return _PyPerf_Fail(EINVAL, "Damaged by another writer", "");
    }
    return _PyPerfOutput_Flush(transfer->to, out) < 0 ? -1 : (ssize_t)taken;
}

void
_PyPerfOutput_Fill(_PyPerfOutput *to, const _PyPerfOutput *from,
                   _PyPerfStub first)
{
    Transfer transfer = {from->backend, to, first};
    int result =
        from->backend == to->backend && to->backend->copy
            ? _PyPerfFile_Read(&from->file, to->backend->copy, &to->file)
            : _PyPerfFile_Read(&from->file, transfer_piece, &transfer);
    if (result < 0 && from->complete_below != 0) {
        _PyPerfStubs_Forget();
    }
}

int
_PyPerfOutput_Prepare(_PyPerfOutput *output)
{
    if (_PyPerfFile_IsCurrent(&output->file)) {
        return 0;
    }
    if (output->complete_below != 0 && _PyPerfStubs_Map() < 0) {
        return -1;
    }
    const _PyPerfBackend *backend = output->backend;
    _PyPerfOutput old = *output;
    _PyPerfFile file;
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
    if (backend->begin != NULL && backend->begin(&file) < 0) {
        _PyPerfFile_Release(&file);
        return -1;
    }
    output->file = file;
    if (old.file.fd == file.fd) {
        old.file.fd = -1;
    }
    bool forked = old.file.pid != 0 && old.file.pid != file.pid;
    if (old.complete_below != 0 || (forked && output->persistent)) {
        _PyPerfOutput_Fill(output, &old, 0);
    }
    _PyPerfFile_Release(&old.file);
    return 0;
}
