// Every difference between the CPython releases that we build on.

#ifndef Py_INTERNAL_PERF_BASE_H
#define Py_INTERNAL_PERF_BASE_H

#include <stdbool.h>

#include "pycore_ceval.h"
#include "pycore_frame.h"
#include "pycore_interp.h"
#include "pycore_runtime.h"

// Set in an interpreter's perf_state, and mirrored in the eval breaker, for
// as long as it is profiling.
#define _PyPerf_ACTIVE_BIT 0x80

#if PY_MINOR_VERSION == 13 //////////////////////////////////////////////////

#  define _PyPerf_BASE_HAS_SYS_FUNCTIONS 1
#  define _PyPerf_CONFIGURED_MODE(config) ((config)->perf_profiling)

// Finalisation calls these, but stubs and names last as long as the process.
#  define _PyPerfTrampoline_Fini() ((void)0)
#  define _PyPerfTrampoline_FreeArenas() ((void)0)

// Each thread has an eval breaker. A request for pending calls is harmless
// when there are none, so it serves to get the thread's attention.
#  define _PyPerf_POKE_BIT _PY_CALLS_TO_DO_BIT
#  define _PyPerf_BREAKER_PER_THREAD 1
#  define _PyPerf_BREAKER_OFFSET offsetof(PyThreadState, eval_breaker)
#  define _PyPerf_LOCK_STATES() HEAD_LOCK(&_PyRuntime)
#  define _PyPerf_UNLOCK_STATES() HEAD_UNLOCK(&_PyRuntime)

static inline void
_PyPerf_SetBreakers(PyInterpreterState *interp, bool active)
{
    for (PyThreadState *t = interp->threads.head; t != NULL; t = t->next) {
        if (active) {
            _Py_set_eval_breaker_bit(t, _PyPerf_ACTIVE_BIT);
        }
        else {
            _Py_unset_eval_breaker_bit(t, _PyPerf_ACTIVE_BIT);
        }
    }
}

#  define _PyPerf_FRAME_CODE(frame) _PyFrame_GetCode(frame)

#  define _PyPerf_CURRENT_FRAME(tstate) ((tstate)->current_frame)

// Where there is no current frame: whether this is a greenlet's stack and not
// the thread's own. A greenlet inherits its parent's recursion depth, which
// `frames` of its own have added to.
#  define _PyPerf_IN_GREENLET(tstate, frames)                          \
    ((tstate)->py_recursion_limit - (tstate)->py_recursion_remaining > \
     (frames))

// Whether C code, and not an inlined call, started this frame.
#  define _PyPerf_IS_ENTRY(frame) \
    ((frame)->previous->owner == FRAME_OWNED_BY_CSTACK)

// The frame under a specialised __init__ call, which tracebacks hide.
#  define _PyPerf_IS_SHIM(frame) ((frame)->f_funcobj == Py_None)

// Takes a loop's own part, which is about to move, out of the frame chain.
static inline void
_PyPerf_UnlinkLoop(PyThreadState *tstate, _PyInterpreterFrame *entry)
{
    entry->previous = entry->previous->previous;
    tstate->current_frame = entry->previous;
}

// In the loop that takes over: puts it back.
#  define _PyPerf_RELINK_LOOP(entry)            \
    do {                                        \
      entry_frame.previous = (entry)->previous; \
      (entry)->previous = &entry_frame;         \
      tstate->current_frame = frame;            \
    } while (0)

// Makes the instruction that is running the next one again.
#  define _PyPerf_REWIND() (next_instr = frame->instr_ptr)

#elif PY_MINOR_VERSION == 11 ////////////////////////////////////////////////

#  define _PyPerf_BASE_HAS_SYS_FUNCTIONS 0
// PyConfig has no field for it, and must not grow.
#  define _PyPerf_CONFIGURED_MODE(config) _PyPerf_ReadOptions(config)

// Each interpreter has an eval breaker, and one GIL guards all of them.
#  define _PyPerf_POKE_BIT 0x02
#  define _PyPerf_BREAKER_PER_THREAD 0
#  define _PyPerf_BREAKER_OFFSET \
    offsetof(PyInterpreterState, ceval.eval_breaker)
#  define _PyPerf_LOCK_STATES() ((void)0)
#  define _PyPerf_UNLOCK_STATES() ((void)0)

static inline void
_PyPerf_SetBreakers(PyInterpreterState *interp, bool active)
{
    int *breaker = (int *)&interp->ceval.eval_breaker;
    __atomic_and_fetch(breaker, ~(_PyPerf_ACTIVE_BIT | _PyPerf_POKE_BIT),
                       __ATOMIC_RELAXED);
    __atomic_or_fetch(breaker, active ? _PyPerf_ACTIVE_BIT : 0,
                      __ATOMIC_RELAXED);
}

#  define _PyPerf_FRAME_CODE(frame) ((frame)->f_code)
#  define _PyPerf_CURRENT_FRAME(tstate) ((tstate)->cframe->current_frame)
#  define _PyPerf_IN_GREENLET(tstate, frames) \
    ((void)(frames), (tstate)->cframe != &(tstate)->root_cframe)
#  define _PyPerf_IS_ENTRY(frame) ((frame)->is_entry)
#  define _PyPerf_IS_SHIM(frame) false

static inline void
_PyPerf_UnlinkLoop(PyThreadState *tstate, _PyInterpreterFrame *entry)
{
    (void)entry;
    tstate->cframe->previous->use_tracing = tstate->cframe->use_tracing;
    tstate->cframe = tstate->cframe->previous;
}

#  define _PyPerf_RELINK_LOOP(entry)                                   \
    do {                                                               \
      cframe = (_PyCFrame){.use_tracing = tstate->cframe->use_tracing, \
                           .current_frame = frame,                     \
                           .previous = tstate->cframe};                \
      tstate->cframe = &cframe;                                        \
      names = frame->f_code->co_names;                                 \
      consts = frame->f_code->co_consts;                               \
      first_instr = _PyCode_CODE(frame->f_code);                       \
    } while (0)

#else
#  error "cpython-perf builds on CPython 3.11 and 3.13"
#endif

#endif
