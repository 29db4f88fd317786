// Gives each distinct name a stub, through the output of the current backend.

#include "pyconfig.h"

#include "pycore_perf_names.h"

#include <errno.h>

#include "pycore_perf_output.h"

// Stubs that functions leave for the two names below.
#define SPECIAL_STUBS 2
#define SPECIAL(text, key)                          \
  {                                                 \
    {text, sizeof(text) - 1, 1}, {"", 0, 1}, 0, key \
  }
static const _PyPerfFunction omitted = SPECIAL("<frames omitted>", 1);
static const _PyPerfFunction unnamed = SPECIAL("<unnamed>", 2);

static struct {
    _PyPerfOutput outputs[_PyPerf_JITDUMP + 1];
    _PyPerfMode mode;
} state = {
    .outputs[_PyPerf_MAP].backend = &_PyPerf_MapBackend,
#ifdef PY_HAVE_PERF_TRAMPOLINE
    .outputs[_PyPerf_JITDUMP].backend = &_PyPerf_JitdumpBackend,
#endif
};

#define MAP_OUTPUT (&state.outputs[_PyPerf_MAP])
#define CURRENT_OUTPUT (&state.outputs[state.mode])

// Static, since the thread that names a function may be short of stack.
static char name_buffer[_PyPerf_NAME_MAX];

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

int
_PyPerfNames_Start(_PyPerfMode mode, _PyPerfError *error)
{
    int saved_errno = lock();
    _PyPerfOutput *output = &state.outputs[mode];
    int result = _PyPerfStubs_Map() < 0 ? -1 : _PyPerfOutput_Prepare(output);
    if (result < 0) {
        *error = _PyPerf_LastError;
    }
    else {
        if (state.mode != _PyPerf_OFF && state.mode != mode &&
            output->complete_below != _PyPerfStubs_Next()) {
            _PyPerfOutput_Fill(output, CURRENT_OUTPUT, output->complete_below);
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

// Returns the function's stub, or 0 and the key to add it under.
static _PyPerfStub
find(const _PyPerfFunction *function, uint64_t *key)
{
    *key = function->hash;
    _PyPerfStub stub = _PyPerfStubs_Find(*key);
    if (stub != 0 && CURRENT_OUTPUT->backend->has_lines &&
        _PyPerfStubs_Line(stub) != function->line) {
        // Two lambdas of one file differ in nothing but the line.
        *key += (2 * (uint64_t)function->line + 1) * 0xd6e8feb86659fd93;
        stub = _PyPerfStubs_Find(*key);
    }
    return stub;
}

// Takes the next stub, which must be reserved, and encodes its name.
static char *
add(char *out, const _PyPerfFunction *function, uint64_t key)
{
    char *file = _PyPerf_Put(name_buffer, _PyPerf_PREFIX, _PyPerf_PREFIX_SIZE);
    file = _PyPerfText_Write(file, &function->qualname, _PyPerf_PART_MAX);
    *file++ = ':';
    char *end = _PyPerfText_Write(file, &function->file, _PyPerf_PART_MAX);
    _PyPerfEntry entry = {
        .address = _PyPerfStub_Start(_PyPerfStubs_Next()),
        .size = _PyPerfStub_SIZE,
        .name = name_buffer,
        .name_size = (size_t)(end - name_buffer),
        .file_size = (size_t)(end - file),
        .line = function->line,
    };
    _PyPerfStubs_Add(key, function->line);
    return CURRENT_OUTPUT->backend->encode(out, &entry);
}

// Returns 0 on failure.
static _PyPerfStub
find_or_write(const _PyPerfFunction *function, _PyPerfUpcoming upcoming,
              void *context)
{
    uint64_t key = 0;
    _PyPerfStub stub = find(function, &key);
    if (stub != 0) {
        return stub;
    }
    if (_PyPerfOutput_Prepare(CURRENT_OUTPUT) < 0) {
        _PyPerf_WarnOnce(&_PyPerf_LastError);
        return 0;
    }
    bool special = function == &omitted || function == &unnamed;
    uint32_t needed = special ? 1 : 1 + SPECIAL_STUBS;
    if (!_PyPerfStubs_Reserve(needed)) {
        return 0;
    }
    stub = _PyPerfStubs_Next();
    char *out = add(_PyPerfOutput_Buffer, function, key);
    _PyPerfFunction next;
    while (upcoming != NULL && _PyPerfOutput_HasRoom(out) &&
           upcoming(context, &next)) {
        if (find(&next, &key) == 0 && _PyPerfStubs_Reserve(needed)) {
            out = add(out, &next, key);
        }
    }
    if (_PyPerfOutput_Flush(CURRENT_OUTPUT, out) < 0) {
        _PyPerfStubs_TakeBack(stub);
        _PyPerf_WarnOnce(&_PyPerf_LastError);
        return 0;
    }
    CURRENT_OUTPUT->complete_below = _PyPerfStubs_Next();
    return stub;
}

_PyPerfStub
_PyPerfNames_Stub(const _PyPerfFunction *function, _PyPerfUpcoming upcoming,
                  void *context)
{
    int saved_errno = lock();
    _PyPerfStub stub = find_or_write(function, upcoming, context);
    if (stub == 0) {
        stub = find_or_write(&unnamed, NULL, NULL);
    }
    if (stub == 0) {
        stub = _PyPerf_Stubs.blank;
    }
    unlock(saved_errno);
    return stub;
}

_PyPerfStub
_PyPerfNames_Omitted(void)
{
    return _PyPerfNames_Stub(&omitted, NULL, NULL);
}

int
_PyPerfNames_OpenMap(void)
{
    int saved_errno = lock();
    int result = _PyPerfOutput_Prepare(MAP_OUTPUT);
    unlock(saved_errno);
    return result;
}

int
_PyPerfNames_WriteMap(uintptr_t address, size_t size, const _PyPerfText *name)
{
    int saved_errno = lock();
    int result = _PyPerfOutput_Prepare(MAP_OUTPUT);
    if (result == 0) {
        char *end = _PyPerfText_Write(name_buffer, name, sizeof(name_buffer));
        _PyPerfEntry entry = {
            .address = address,
            .size = size,
            .name = name_buffer,
            .name_size = (size_t)(end - name_buffer),
        };
        result = _PyPerfOutput_Flush(
            MAP_OUTPUT,
            _PyPerf_MapBackend.encode(_PyPerfOutput_Buffer, &entry));
    }
    unlock(saved_errno);
    return result;
}

int
_PyPerfNames_CopyMap(const char *path)
{
    int saved_errno = lock();
    int result = _PyPerfOutput_Prepare(MAP_OUTPUT);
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
    MAP_OUTPUT->persistent = persistent;
    unlock(saved_errno);
}

void
_PyPerfNames_AfterFork(void)
{
    if (MAP_OUTPUT->persistent && MAP_OUTPUT->file.pid != 0) {
        (void)_PyPerfNames_OpenMap();
    }
}
