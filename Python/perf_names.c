// Gives each distinct name a stub, through the output of the current backend.

#include "pyconfig.h"

#include "pycore_perf_names.h"

#include <errno.h>
#include <string.h>

#include "pycore_perf_lock.h"
#include "pycore_perf_output.h"
#include "pycore_perf_space.h"

// Past these, a function shares the stub of all unnamed ones, or keeps its
// name and loses its lines.
#define MAX_NAMES ((size_t)1 << 20)
#define MAX_RUNS ((size_t)1 << 20)
#define MAX_RUNS_EACH ((size_t)8192)

#define MIX 0xd6e8feb86659fd93

_PyPerfMarkers _PyPerf_Markers;

static struct {
    _PyPerfOutput outputs[_PyPerf_JITDUMP + 1];
    _PyPerfOutput nameless;
    _PyPerfMode mode;
    bool attached;
    size_t names;
    size_t runs;
} state = {
    .outputs[_PyPerf_MAP].backend = &_PyPerf_MapBackend,
#ifdef PY_HAVE_PERF_TRAMPOLINE
    .outputs[_PyPerf_JITDUMP].backend = &_PyPerf_JitdumpBackend,
#endif
    .nameless = {&_PyPerf_MapBackend, {.is_nameless = true}},
};

#define MAP_OUTPUT (&state.outputs[_PyPerf_MAP])
#define CURRENT_OUTPUT (&state.outputs[state.mode])

// Static, since the thread that names a function may be short of stack.
static char text[2 * _PyPerf_PART_MAX + _PyPerf_RUN_OVERHEAD];
static _PyPerfRun runs[MAX_RUNS_EACH];

static uint16_t
clean(const _PyPerfText *raw)
{
    return (uint16_t)(_PyPerfText_Write(text, raw, _PyPerf_PART_MAX) - text);
}

static _PyPerfCursor
find_or_add_file(const _PyPerfFunction *function)
{
    _PyPerfCursor found = _PyPerfTable_Find(function->file_hash);
    if (found != 0) {
        return found;
    }
    _PyPerfName file = {.key = function->file_hash,
                        .text_size = clean(&function->file)};
    return _PyPerfTable_Add(&file, runs, text);
}

// Fills `runs` and returns how many that is, or 0 if they are past a limit.
static size_t
read_runs(const _PyPerfFunction *function, _PyPerfDetail detail,
          size_t name_size)
{
    if (detail == _PyPerf_FIRST_LINES) {
        runs[0] = (_PyPerfRun){_PyPerfStub_FIRST_LINE_SIZE, function->line};
        return 1;
    }
    size_t each = name_size + _PyPerf_RUN_OVERHEAD;
    size_t count = function->read_lines(function->code, runs, MAX_RUNS_EACH);
    // A jitdump also has a last row, the name, the code and a few headers.
    bool fits =
        count > 0 && state.runs + count <= MAX_RUNS &&
        (count + 8) * each + runs[count - 1].end <= _PyPerf_ENCODED_MAX;
    return fits ? count : 0;
}

static _PyPerfCursor
add(const _PyPerfFunction *function, _PyPerfDetail detail, uint64_t key)
{
    _PyPerfCursor file =
        state.names < MAX_NAMES ? find_or_add_file(function) : 0;
    if (file == 0) {
        return 0;
    }
    _PyPerfName name = {.key = key,
                        .line = function->line,
                        .file = file,
                        .text_size = clean(&function->qualname)};
    uint32_t size = _PyPerfStub_PLAIN_SIZE;
    if (detail != _PyPerf_FUNCTIONS) {
        size_t name_size = name.text_size + _PyPerfTable_At(file)->text_size;
        name.run_count = (uint16_t)read_runs(function, detail, name_size);
        if (name.run_count == 0) {
            return 0;
        }
        size = runs[name.run_count - 1].end;
    }
    uint32_t start = 0;
    if (!_PyPerfArena_Take(size, &start)) {
        return 0;
    }
    name.start = start;
    state.names++;
    state.runs += name.run_count;
    return _PyPerfTable_Add(&name, runs, text);
}

// Returns the stub with the given flags, or 0. Sets *added if it is new.
static _PyPerfStub
find_or_add(const _PyPerfFunction *function, _PyPerfDetail detail,
            uint32_t flags, bool *added)
{
    uint64_t by_line = (16 * (uint64_t)function->line + detail) * MIX;
    uint64_t key = function->hash;
    if (detail != _PyPerf_FUNCTIONS) {
        key += by_line + (detail == _PyPerf_LINES ? function->lines_hash : 0);
    }
    _PyPerfCursor found = _PyPerfTable_Find(key);
    if (found != 0 && CURRENT_OUTPUT->backend->has_lines &&
        _PyPerfTable_At(found)->line != function->line) {
        // Two lambdas of one file differ in nothing but the line.
        key += by_line;
        found = _PyPerfTable_Find(key);
    }
    if (found == 0) {
        found = add(function, detail, key);
        *added |= found != 0;
    }
    return found ? _PyPerfTable_At(found)->start | flags : 0;
}

static _PyPerfStub
best_stub(const _PyPerfFunction *function, _PyPerfDetail detail, bool *added)
{
    _PyPerfStub stub = find_or_add(function, detail, detail, added);
    if (stub == 0 && detail != _PyPerf_FUNCTIONS) {
        stub = find_or_add(function, _PyPerf_FUNCTIONS, _PyPerfStub_ANY_DETAIL,
                           added);
    }
    return stub ? stub : _PyPerf_Markers.unnamed;
}

static _PyPerfStub
add_marker(const char *name)
{
    _PyPerfFunction marker = {.qualname = {name, strlen(name), 1},
                              .file = {"", 0, 1},
                              .file_hash = 1};
    _PyPerfCursor added = add(&marker, _PyPerf_FUNCTIONS, (uintptr_t)name);
    return added ? _PyPerfTable_At(added)->start | _PyPerfStub_ANY_DETAIL : 0;
}

static int
add_markers(void)
{
    _PyPerfMarkers *markers = &_PyPerf_Markers;
    if (markers->task != 0) {
        return 0;
    }
    if ((_PyPerf_Keep != _PyPerf_KEEP_ALL && !add_marker(_PyPerf_SIGNATURE)) ||
        !(markers->omitted = add_marker("<frames omitted>")) ||
        !(markers->unnamed = add_marker("<unnamed>")) ||
        !(markers->task = add_marker("<task>"))) {
        return _PyPerf_Fail(ENOMEM, NULL, "");
    }
    return 0;
}

// Returns -1 with the cause in *error, if the names did not reach /tmp.
static int
write_names(_PyPerfOutput *output, _PyPerfError *error)
{
    int result = _PyPerfOutput_CatchUp(output);
    *error = _PyPerf_LastError;
    if (state.attached && (result < 0 || state.nameless.file.pid != 0)) {
        (void)_PyPerfOutput_CatchUp(&state.nameless);
    }
    return result;
}

int
_PyPerfNames_Start(_PyPerfMode mode, _PyPerfUrgency urgency,
                   _PyPerfError *error)
{
    _PyPerf_Lock();
    int result = -1;
    bool must_warn = false;
    if (_PyPerfArena_Map() < 0 || add_markers() < 0) {
        *error = _PyPerf_LastError;
    }
    else if (write_names(&state.outputs[mode], error) == 0 ||
             urgency == _PyPerf_MAY_FAIL) {
        result = 0;
    }
    else if (urgency == _PyPerf_MAY_WAIT && _PyPerfError_IsTransient(error)) {
        result = 0;
        must_warn = true;
    }
    if (result == 0) {
        __atomic_store_n(&state.mode, mode, __ATOMIC_RELEASE);
    }
    _PyPerf_Unlock();
    if (must_warn) {
        _PyPerf_WarnOnce(error);
    }
    return result;
}

_PyPerfMode
_PyPerfNames_Mode(void)
{
    return __atomic_load_n(&state.mode, __ATOMIC_ACQUIRE);
}

void
_PyPerfNames_Repair(void)
{
    _PyPerf_Lock();
    if (!_PyPerfOutput_IsWhole(CURRENT_OUTPUT)) {
        _PyPerfError error;
        (void)write_names(CURRENT_OUTPUT, &error);
    }
    _PyPerf_Unlock();
}

void
_PyPerfNames_SetAttached(bool attached)
{
    _PyPerf_Lock();
    state.attached = attached;
    if (!attached) {
        _PyPerfFile_Release(&state.nameless.file);
        state.nameless.written = 0;
    }
    _PyPerf_Unlock();
}

_PyPerfStub
_PyPerfNames_Stub(const _PyPerfFunction *function, _PyPerfDetail detail,
                  _PyPerfUpcoming upcoming, void *context)
{
    _PyPerf_Lock();
    bool added = false;
    _PyPerfStub stub = best_stub(function, detail, &added);
    static _PyPerfFunction next;
    while (added && upcoming != NULL && upcoming(context, &next)) {
        (void)best_stub(&next, detail, &added);
    }
    _PyPerfError error;
    bool must_warn =
        added && write_names(CURRENT_OUTPUT, &error) < 0 && !state.attached;
    _PyPerf_Unlock();
    if (must_warn) {
        _PyPerf_WarnOnce(&error);
    }
    return stub;
}

int
_PyPerfNames_OpenMap(void)
{
    _PyPerf_Lock();
    int result = _PyPerfOutput_Prepare(MAP_OUTPUT);
    _PyPerf_Unlock();
    return result;
}

// Another writer's entries go after the signature and whatever else waits.
static int
prepare_map(void)
{
    return state.mode == _PyPerf_MAP && MAP_OUTPUT->written != 0
               ? _PyPerfOutput_CatchUp(MAP_OUTPUT)
               : _PyPerfOutput_Prepare(MAP_OUTPUT);
}

int
_PyPerfNames_WriteMap(uintptr_t address, size_t size, const _PyPerfText *name)
{
    _PyPerf_Lock();
    int result = prepare_map();
    if (result == 0) {
        char *end = _PyPerfMap_PutRange(text, address, size);
        end = _PyPerfText_Write(end, name, 2 * _PyPerf_PART_MAX);
        *end++ = '\n';
        result =
            _PyPerfFile_Append(&MAP_OUTPUT->file, text, (size_t)(end - text));
    }
    _PyPerf_Unlock();
    return result;
}

int
_PyPerfNames_CopyMap(const char *path)
{
    _PyPerf_Lock();
    int result = prepare_map();
    if (result == 0) {
        result = _PyPerfFile_CopyPath(&MAP_OUTPUT->file, path);
    }
    _PyPerf_Unlock();
    return result;
}

void
_PyPerfNames_CloseMap(void)
{
    _PyPerf_Lock();
    _PyPerfFile_Close(&MAP_OUTPUT->file);
    _PyPerf_Unlock();
}

void
_PyPerfNames_SetPersistent(bool persistent)
{
    _PyPerf_Lock();
    MAP_OUTPUT->persistent = persistent;
    _PyPerf_Unlock();
}

void
_PyPerfNames_AfterFork(void)
{
    if (MAP_OUTPUT->persistent && MAP_OUTPUT->file.pid != 0) {
        (void)_PyPerfNames_OpenMap();
    }
}
