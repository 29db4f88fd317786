// Keeps one invariant: every stub in use is named in this process's own file
// of the current backend. The files are the only store of names, so after a
// fork, a deletion or a change of backend, the old file fills the new one.

#include "pyconfig.h"

#include "pycore_perf_names.h"

#include <errno.h>
#include <string.h>

#include "pycore_perf_backend.h"

#define PREFIX "py::"
#define PREFIX_SIZE (sizeof(PREFIX) - 1)

// Stubs that functions leave for the two names below.
#define SPECIAL_STUBS 2
#define SPECIAL(text, key)                          \
  {                                                 \
    {text, sizeof(text) - 1, 1}, {"", 0, 1}, 0, key \
  }
static const _PyPerfFunction omitted = SPECIAL("<frames omitted>", 1);
static const _PyPerfFunction unnamed = SPECIAL("<unnamed>", 2);

typedef struct {
    const _PyPerfBackend *backend;
    _PyPerfFile file;
    _PyPerfStub complete_below; // 0 if the file names no stub
} Output;

static struct {
    Output outputs[_PyPerf_JITDUMP + 1];
    _PyPerfMode mode;
    bool persistent;
} state = {
    .outputs[_PyPerf_MAP].backend = &_PyPerf_MapBackend,
#ifdef PY_HAVE_PERF_TRAMPOLINE
    .outputs[_PyPerf_JITDUMP].backend = &_PyPerf_JitdumpBackend,
#endif
};

#define MAP_OUTPUT (&state.outputs[_PyPerf_MAP])

// Static, since the thread that names a function may be short of stack.
static char name_buffer[_PyPerf_NAME_MAX];
static char encoded[8 * _PyPerf_ENCODED_MAX];

static int
lock(void)
{
    int saved_errno = errno;
    _PyPerf_Lock();
    return saved_errno;
}

static void
unlock(int saved_errno)
{
    _PyPerf_Unlock();
    errno = saved_errno;
}

static int
flush(Output *output, const char *end)
{
    return _PyPerfFile_Append(&output->file, encoded, (size_t)(end - encoded));
}

typedef struct {
    const _PyPerfBackend *from;
    Output *to;
    _PyPerfStub first;
} Transfer;

// Restores what a file does not keep. False for another writer's entry.
static bool
complete_entry(_PyPerfEntry *entry, _PyPerfStub first)
{
    _PyPerfStub stub = _PyPerfStubs_At(entry->address);
    if (stub < first || stub <= _PyPerf_Stubs.blank ||
        entry->name_size < PREFIX_SIZE ||
        entry->name_size > _PyPerf_NAME_MAX) {
        return false;
    }
    const char *end = entry->name + entry->name_size;
    const char *colon =
        memchr(entry->name + PREFIX_SIZE, ':', entry->name_size - PREFIX_SIZE);
    entry->file_size = colon ? (size_t)(end - colon - 1) : 0;
    entry->size = _PyPerfStub_SIZE;
    entry->line = _PyPerfStubs_Line(stub);
    return true;
}

static ssize_t
transfer_piece(void *context, const char *data, size_t size, bool must)
{
    const Transfer *transfer = context;
    const char *full = encoded + sizeof(encoded) - _PyPerf_ENCODED_MAX;
    char *out = encoded;
    size_t taken = 0;
    while (out <= full) {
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
    return flush(transfer->to, out) < 0 ? -1 : (ssize_t)taken;
}

// Fills an output with the names from stub `first` on. What cannot be carried
// over is named again when it next runs.
static void
fill(Output *to, const Output *from, _PyPerfStub first)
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

// Makes the output's file this process's own, and fit to append to.
static int
prepare(Output *output)
{
    if (_PyPerfFile_IsCurrent(&output->file)) {
        return 0;
    }
    if (output->complete_below != 0 && _PyPerfStubs_Map() < 0) {
        return -1;
    }
    const _PyPerfBackend *backend = output->backend;
    Output old = *output;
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
    if (old.complete_below != 0 || (forked && state.persistent)) {
        fill(output, &old, 0);
    }
    _PyPerfFile_Release(&old.file);
    return 0;
}

int
_PyPerfNames_Start(_PyPerfMode mode, _PyPerfError *error)
{
    int saved_errno = lock();
    Output *output = &state.outputs[mode];
    int result = _PyPerfStubs_Map() < 0 ? -1 : prepare(output);
    if (result < 0) {
        *error = _PyPerf_LastError;
    }
    else {
        if (state.mode != _PyPerf_OFF && state.mode != mode &&
            output->complete_below != _PyPerfStubs_Next()) {
            fill(output, &state.outputs[state.mode], output->complete_below);
        }
        output->complete_below = _PyPerfStubs_Next();
        __atomic_store_n(&state.mode, mode, __ATOMIC_RELEASE);
    }
    unlock(saved_errno);
    return result;
}

_PyPerfMode
_PyPerfNames_Mode(void)
{
    return __atomic_load_n(&state.mode, __ATOMIC_ACQUIRE);
}

static int
write_function(Output *output, const _PyPerfFunction *function,
               _PyPerfStub stub)
{
    char *file = _PyPerf_Put(name_buffer, PREFIX, PREFIX_SIZE);
    file = _PyPerfText_Write(file, &function->qualname, _PyPerf_PART_MAX);
    *file++ = ':';
    char *end = _PyPerfText_Write(file, &function->file, _PyPerf_PART_MAX);
    _PyPerfEntry entry = {
        .address = _PyPerfStub_Start(stub),
        .size = _PyPerfStub_SIZE,
        .name = name_buffer,
        .name_size = (size_t)(end - name_buffer),
        .file_size = (size_t)(end - file),
        .line = function->line,
    };
    return flush(output, output->backend->encode(encoded, &entry));
}

// Returns 0 on failure. `spare` stubs must be left over.
static _PyPerfStub
find_or_add(const _PyPerfFunction *function, uint32_t spare)
{
    Output *output = &state.outputs[state.mode];
    uint64_t key = function->hash;
    _PyPerfStub stub = _PyPerfStubs_Find(key);
    if (stub != 0 && output->backend->has_lines &&
        _PyPerfStubs_Line(stub) != function->line) {
        // Two lambdas of one file differ in nothing but the line.
        key += (2 * (uint64_t)function->line + 1) * 0xd6e8feb86659fd93;
        stub = _PyPerfStubs_Find(key);
    }
    if (stub != 0) {
        return stub;
    }
    if (prepare(output) < 0) {
        _PyPerf_WarnOnce(&_PyPerf_LastError);
        return 0;
    }
    if (!_PyPerfStubs_Reserve(1 + spare)) {
        return 0;
    }
    stub = _PyPerfStubs_Next();
    if (write_function(output, function, stub) < 0) {
        _PyPerf_WarnOnce(&_PyPerf_LastError);
        return 0;
    }
    _PyPerfStubs_Add(key, function->line);
    output->complete_below = _PyPerfStubs_Next();
    return stub;
}

static _PyPerfStub
stub_or_stand_in(const _PyPerfFunction *function, uint32_t spare)
{
    int saved_errno = lock();
    _PyPerfStub stub = find_or_add(function, spare);
    if (stub == 0) {
        stub = find_or_add(&unnamed, 0);
    }
    if (stub == 0) {
        stub = _PyPerf_Stubs.blank;
    }
    unlock(saved_errno);
    return stub;
}

_PyPerfStub
_PyPerfNames_Stub(const _PyPerfFunction *function)
{
    return stub_or_stand_in(function, SPECIAL_STUBS);
}

_PyPerfStub
_PyPerfNames_Omitted(void)
{
    return stub_or_stand_in(&omitted, 0);
}

int
_PyPerfNames_OpenMap(void)
{
    int saved_errno = lock();
    int result = prepare(MAP_OUTPUT);
    unlock(saved_errno);
    return result;
}

int
_PyPerfNames_WriteMap(uintptr_t address, size_t size, const _PyPerfText *name)
{
    int saved_errno = lock();
    int result = prepare(MAP_OUTPUT);
    if (result == 0) {
        char *end = _PyPerfText_Write(name_buffer, name, sizeof(name_buffer));
        _PyPerfEntry entry = {
            .address = address,
            .size = size,
            .name = name_buffer,
            .name_size = (size_t)(end - name_buffer),
        };
        result = flush(MAP_OUTPUT, _PyPerf_MapBackend.encode(encoded, &entry));
    }
    unlock(saved_errno);
    return result;
}

int
_PyPerfNames_CopyMap(const char *path)
{
    int saved_errno = lock();
    int result = prepare(MAP_OUTPUT);
    if (result == 0) {
        result =
            _PyPerf_ReadPath(path, _PyPerf_MapBackend.copy, &MAP_OUTPUT->file);
    }
    unlock(saved_errno);
    return result;
}

void
_PyPerfNames_CloseMap(void)
{
    int saved_errno = lock();
    _PyPerfFile_Close(&MAP_OUTPUT->file);
    unlock(saved_errno);
}

void
_PyPerfNames_SetPersistent(bool persistent)
{
    int saved_errno = lock();
    state.persistent = persistent;
    unlock(saved_errno);
}

void
_PyPerfNames_AfterFork(void)
{
    if (state.persistent && MAP_OUTPUT->file.pid != 0) {
        (void)_PyPerfNames_OpenMap();
    }
}
