// What perfprof reads, and the one switch that it throws, from outside.
// Its C module includes this file. Any change of layout needs a new cookie.

#ifndef Py_INTERNAL_PERF_REMOTE_H
#define Py_INTERNAL_PERF_REMOTE_H

#include <stdint.h>

#define _PyPerfRemote_SYMBOL "_PyPerf_Remote"
#define _PyPerfRemote_COOKIE "cpython-perf/r2"

// A request is 0, or a _PyPerfDetail with or without task parents. Its higher
// bits may hold anything, so that it can be repeated.
#define _PyPerfRemote_DETAIL 0x0f
#define _PyPerfRemote_TASKS 0x10

// A thread's name, as the threading module has it.
typedef struct {
    uint64_t ident; // its pthread_t, or 0 once another thread has had that
    uint32_t tid;
    char name[52]; // UTF-8, padded with NUL
} _PyPerfThreadName;

// Offsets in CPython's structures, which differ between the bases.
typedef struct {
    uint32_t interp_next, interp_threads;
    uint32_t thread_next, thread_tid;
    // Of the current frame or, if `cframe_frame` is not 0, of the _PyCFrame
    // that holds it.
    uint32_t thread_frame, cframe_frame, cframe_previous;
    uint32_t frame_previous, frame_code, frame_instruction;
    // Without _PyCFrames, each eval loop has an entry frame, which has this
    // owner and lies on the native stack.
    uint32_t frame_owner, entry_owner;
    uint32_t code_qualname, code_file, code_first_line, code_line_table;
    uint32_t code_instructions;
    uint32_t ascii_data, compact_data, bytes_data;
} _PyPerfLayout;

typedef struct {
    char cookie[16];
    uint32_t request;  // the one field that is written from outside
    uint32_t answered; // the last request that took effect
    int32_t error;     // errno of that request
    uint32_t setting;  // in force in the main interpreter; as for a request
    // Addresses. Setting the main thread's fuel to 0 makes it look sooner.
    uint64_t main_fuel;
    uint64_t interpreters; // of the head of the list
    uint64_t gil_holder;   // of a pointer to a thread state
    uint64_t gil_locked;   // of an int
    uint64_t gil, gil_size;
    uint64_t thread_names, thread_name_count;
    _PyPerfLayout layout;
} _PyPerfRemote;

#endif
