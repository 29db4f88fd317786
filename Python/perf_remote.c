// What perfprof reads from outside: where things are, and the threads' names.

#include "Python.h"

#include "pycore_perf.h"
#include "pycore_perf_lock.h"

#include <sys/syscall.h>

// So many names of ended threads stay, for a profiler that looks late.
#define ENDED_NAMES 1024

_PyPerfRemote _PyPerf_Remote = {
    .cookie = _PyPerfRemote_COOKIE,
    .layout = {
        .interp_next = offsetof(PyInterpreterState, next),
        .interp_threads = offsetof(PyInterpreterState, threads.head),
        .thread_next = offsetof(PyThreadState, next),
        .thread_tid = offsetof(PyThreadState, native_thread_id),
        .frame_previous = offsetof(_PyInterpreterFrame, previous),
        .frame_owner = offsetof(_PyInterpreterFrame, owner),
        .code_qualname = offsetof(PyCodeObject, co_qualname),
        .code_file = offsetof(PyCodeObject, co_filename),
        .code_first_line = offsetof(PyCodeObject, co_firstlineno),
        .code_line_table = offsetof(PyCodeObject, co_linetable),
        .code_instructions = offsetof(PyCodeObject, co_code_adaptive),
        .ascii_data = sizeof(PyASCIIObject),
        .compact_data = sizeof(PyCompactUnicodeObject),
        .bytes_data = offsetof(PyBytesObject, ob_sval),
        _PyPerf_FRAME_LAYOUT,
    }};

// Guarded by the lock.
static _PyPerfThreadName *names;
static size_t capacity;
static size_t next_reused;

void
_PyPerfRemote_Publish(PyThreadState *tstate)
{
    struct _gil_runtime_state *gil = _PyPerf_GIL(tstate->interp);
    _PyPerf_Remote.gil = (uintptr_t)gil;
    _PyPerf_Remote.gil_size = sizeof(*gil);
    _PyPerf_Remote.gil_holder = (uintptr_t)&gil->last_holder;
    _PyPerf_Remote.gil_locked = (uintptr_t)&gil->locked;
    // The first thread state is part of _PyRuntime, and so is never freed.
    _PyPerf_Remote.main_fuel = (uintptr_t)&tstate->_perf_fuel;
    _PyPerf_Remote.interpreters = (uintptr_t)&_PyRuntime.interpreters.head;
}

static _PyPerfThreadName *
new_entry(size_t ended)
{
    size_t count = _PyPerf_Remote.thread_name_count;
    while (ended >= ENDED_NAMES) {
        _PyPerfThreadName *entry = &names[next_reused++ % count];
        if (entry->ident == 0) {
            return entry;
        }
    }
    if (count == capacity) {
        void *larger = realloc(names, (2 * count + 8) * sizeof(*names));
        if (larger == NULL) {
            return NULL;
        }
        names = larger;
        capacity = 2 * count + 8;
        _PyPerf_Remote.thread_names = (uintptr_t)names;
    }
    names[count] = (_PyPerfThreadName){0};
    _PyPerf_Remote.thread_name_count++;
    return &names[count];
}

// Only a thread itself adds its entry. Under gevent, threading's threads are
// greenlets with made-up identities, and those get none.
static _PyPerfThreadName *
entry_for(uint64_t ident, uint32_t tid)
{
    bool is_self = ident == PyThread_get_thread_ident();
    size_t ended = 0;
    for (size_t i = 0; i < _PyPerf_Remote.thread_name_count; i++) {
        if (names[i].ident == ident && names[i].tid == tid) {
            return &names[i];
        }
        if (is_self && (names[i].ident == ident || names[i].tid == tid)) {
            names[i] = names[i].tid == tid ? (_PyPerfThreadName){0} : names[i];
            names[i].ident = 0;
        }
        ended += names[i].ident == 0;
    }
    return is_self ? new_entry(ended) : NULL;
}

void
_PyPerfRemote_NameThread(uint64_t ident, uint32_t tid, PyObject *name)
{
    _PyPerfThreadName named = {.ident = ident, .tid = tid};
    _PyPerfText text = _PyPerf_TextOf(name);
    _PyPerfText_Write(named.name, &text, sizeof(named.name) - 1);
    _PyPerf_Lock();
    _PyPerfThreadName *entry = entry_for(ident, tid);
    if (entry != NULL) {
        *entry = named;
    }
    _PyPerf_Unlock();
}

// The thread that forked is the only one left, and has a new ID.
void
_PyPerfRemote_AfterFork(void)
{
    size_t count = _PyPerf_Remote.thread_name_count;
    _PyPerf_Remote.thread_name_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (names[i].ident == PyThread_get_thread_ident()) {
            names[0] = names[i];
            names[0].tid = (uint32_t)syscall(SYS_gettid);
            _PyPerf_Remote.thread_name_count = 1;
        }
    }
}
