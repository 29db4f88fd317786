// Every difference between the CPython releases that we build on.

#ifndef Py_INTERNAL_PERF_BASE_H
#define Py_INTERNAL_PERF_BASE_H

#include <stdbool.h>

#include "opcode.h"
#include "pycore_ceval.h"
#include "pycore_frame.h"
#include "pycore_interp.h"
#include "pycore_runtime.h"

// Set in an interpreter's perf_state, and mirrored in the eval breaker, for
// as long as it is profiling.
#define _PyPerf_ACTIVE_BIT 0x80
// Set beside it while lines are on. Only a free-threaded build uses 0x40.
#ifdef Py_GIL_DISABLED
#  define _PyPerf_LINES_BIT 0x100
#else
#  define _PyPerf_LINES_BIT 0x40
#endif
#define _PyPerf_BREAKER_BITS (_PyPerf_ACTIVE_BIT | _PyPerf_LINES_BIT)

// In place of the bytes that tight blocks have cost (see pycore_perf_stack.h):
// a marker says that frames are omitted from here on, or nothing is known.
#define _PyPerf_OMITTING UINT32_MAX
#define _PyPerf_SPENT_UNKNOWN (UINT32_MAX - 1)

// Storing over an object, or dropping it, takes time only if that frees it. So
// the opcodes of _PyPerf_DROPS() are marked only then, in the builds where
// ceval.c has a Py_DECREF() of its own to tell.
#if defined(Py_DEBUG) || defined(Py_TRACE_REFS) || defined(Py_GIL_DISABLED)
#  define _PyPerf_SEES_FREEING 0
#else
#  define _PyPerf_SEES_FREEING 1
#endif

// Opcodes that take a few nanoseconds and run no other code, or whose line is
// that of the next instruction. Marking them would double the cost of lines.
#define _PyPerf_IS_UNMARKED(op)                                            \
  ((op) == CACHE || (op) == NOP || (op) == EXTENDED_ARG || (op) == COPY || \
   (op) == SWAP || (op) == PUSH_NULL || (op) == LOAD_FAST ||               \
   (op) == LOAD_CONST || (op) == LOAD_DEREF || (op) == COPY_FREE_VARS ||   \
   (op) == LOAD_GLOBAL_MODULE || (op) == LOAD_GLOBAL_BUILTIN ||            \
   (op) == LOAD_ATTR_MODULE || (op) == JUMP_FORWARD ||                     \
   (op) == JUMP_BACKWARD || (op) == JUMP_BACKWARD_NO_INTERRUPT ||          \
   (op) == RETURN_VALUE || (op) == YIELD_VALUE ||                          \
   (_PyPerf_SEES_FREEING && _PyPerf_DROPS(op)) || _PyPerf_ALSO_UNMARKED(op))

#if PY_MINOR_VERSION == 13 //////////////////////////////////////////////////

#  define _PyPerf_BASE_HAS_SYS_FUNCTIONS 1
#  define _PyPerf_CONFIGURED_MODE(config) ((config)->perf_profiling)

// Finalisation calls these, but stubs and names last as long as the process.
#  define _PyPerfTrampoline_Fini() ((void)0)
#  define _PyPerfTrampoline_FreeArenas() ((void)0)

static_assert(_PyPerf_BREAKER_BITS <= _PY_EVAL_EVENTS_MASK, "too few bits");

// Each thread has an eval breaker.
#  define _PyPerf_LOCK_STATES() HEAD_LOCK(&_PyRuntime)
#  define _PyPerf_UNLOCK_STATES() HEAD_UNLOCK(&_PyRuntime)

static inline void
_PyPerf_SetBreakers(PyInterpreterState *interp, int bits)
{
    for (PyThreadState *t = interp->threads.head; t != NULL; t = t->next) {
        _Py_unset_eval_breaker_bit(t, _PyPerf_BREAKER_BITS & ~bits);
        _Py_set_eval_breaker_bit(t, bits);
    }
}

#  define _PyPerf_GIL(interp) ((interp)->ceval.gil)
#  define _PyPerf_FRAME_CODE(frame) ((PyCodeObject *)(frame)->f_executable)
#  define _PyPerf_FRAME_FUNCTION(frame) ((frame)->f_funcobj)
#  define _PyPerf_FRAME_LAYOUT                                     \
    .thread_frame = offsetof(PyThreadState, current_frame),        \
    .frame_code = offsetof(_PyInterpreterFrame, f_executable),     \
    .frame_instruction = offsetof(_PyInterpreterFrame, instr_ptr), \
    .entry_owner = FRAME_OWNED_BY_CSTACK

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

// A loop notes what it has spent in a field that its entry frame does not use.
#  define _PyPerf_SET_SPENT(spent) _PyPerf_StoreSpent(&entry_frame, spent)

static inline void
_PyPerf_StoreSpent(_PyInterpreterFrame *anchor, uint32_t spent)
{
    anchor->perf_has_spent = (char)(spent != 0);
    if (spent != 0) {
        __builtin_memcpy(&anchor->f_builtins, &spent, sizeof(spent));
    }
}

static inline void
_PyPerf_SetSpent(PyThreadState *tstate, _PyInterpreterFrame *entry,
                 uint32_t spent)
{
    (void)tstate;
    _PyPerf_StoreSpent(entry->previous, spent);
}

// The note of the loop that runs `frame`. The search for it is bounded.
static inline uint32_t
_PyPerf_SpentAt(PyThreadState *tstate, _PyInterpreterFrame *frame)
{
    (void)tstate;
    for (int i = 0; i < 256 && frame != NULL; i++, frame = frame->previous) {
        if (frame->owner == FRAME_OWNED_BY_CSTACK) {
            uint32_t spent = 0;
            if (frame->perf_has_spent) {
                __builtin_memcpy(&spent, &frame->f_builtins, sizeof(spent));
            }
            return spent;
        }
    }
    return _PyPerf_SPENT_UNKNOWN;
}

// The note of the loop around the one that has this entry frame or, given
// NULL, around one that is about to start.
static inline uint32_t
_PyPerf_SpentAbove(PyThreadState *tstate, _PyInterpreterFrame *entry)
{
    return _PyPerf_SpentAt(tstate, entry ? entry->previous->previous
                                         : tstate->current_frame);
}

#  define _PyPerf_ALSO_UNMARKED(op)                                  \
    ((op) == LOAD_FAST_LOAD_FAST || (op) == LOAD_FAST_AND_CLEAR ||   \
     (op) == RETURN_CONST || (op) == INTERPRETER_EXIT ||             \
     (op) == EXIT_INIT_CHECK || (op) == POP_JUMP_IF_TRUE ||          \
     (op) == POP_JUMP_IF_FALSE || (op) == TO_BOOL_BOOL ||            \
     (op) == TO_BOOL_NONE || (op) == LOAD_ATTR_METHOD_WITH_VALUES || \
     (op) == LOAD_ATTR_METHOD_NO_DICT ||                             \
     (op) == LOAD_ATTR_METHOD_LAZY_DICT || (op) == RESUME_CHECK)
#  define _PyPerf_STARTS_FRAME(op) \
    ((op) == RESUME_CHECK || (op) == RESUME || (op) == INSTRUMENTED_RESUME)
#  define _PyPerf_JUMPS_BACK(op) \
    ((op) == JUMP_BACKWARD || (op) == INSTRUMENTED_JUMP_BACKWARD)
#  define _PyPerf_DROPS(op)                                    \
    ((op) == POP_TOP || (op) == END_FOR || (op) == END_SEND || \
     (op) == STORE_FAST || (op) == STORE_FAST_LOAD_FAST ||     \
     (op) == STORE_FAST_STORE_FAST)

// A frame's instruction, and the one whose label the loop has just passed.
#  define _PyPerf_INSTRUCTION(frame) ((frame)->instr_ptr)
#  define _PyPerf_STARTING next_instr
// Whether a caller's instruction is the call itself, and not its last cache.
#  define _PyPerf_CALLER_STAYS_AT_CALL 1
// Whether a frame that this opcode enters may be a generator's; -1 is none.
#  define _PyPerf_MAY_RESUME(op) \
    ((op) == -1 || (op) == SEND || (op) == SEND_GEN || (op) == FOR_ITER_GEN)

// Makes the instruction that is running the next one again.
#  define _PyPerf_REWIND() (next_instr = frame->instr_ptr)

#elif PY_MINOR_VERSION == 11 ////////////////////////////////////////////////

#  define _PyPerf_BASE_HAS_SYS_FUNCTIONS 0
// PyConfig has no field for it, and must not grow.
#  define _PyPerf_CONFIGURED_MODE(config) _PyPerf_ReadOptions(config)

// Each interpreter has an eval breaker, and one GIL guards all of them.
#  define _PyPerf_LOCK_STATES() ((void)0)
#  define _PyPerf_UNLOCK_STATES() ((void)0)

static inline void
_PyPerf_SetBreakers(PyInterpreterState *interp, int bits)
{
    int *breaker = (int *)&interp->ceval.eval_breaker;
    __atomic_and_fetch(breaker, ~_PyPerf_BREAKER_BITS, __ATOMIC_RELAXED);
    __atomic_or_fetch(breaker, bits, __ATOMIC_RELAXED);
}

#  define _PyPerf_GIL(interp) (&_PyRuntime.ceval.gil)
#  define _PyPerf_FRAME_CODE(frame) ((frame)->f_code)
#  define _PyPerf_FRAME_FUNCTION(frame) ((PyObject *)(frame)->f_func)
#  define _PyPerf_FRAME_LAYOUT                           \
    .thread_frame = offsetof(PyThreadState, cframe),     \
    .cframe_frame = offsetof(_PyCFrame, current_frame),  \
    .cframe_previous = offsetof(_PyCFrame, previous),    \
    .frame_code = offsetof(_PyInterpreterFrame, f_code), \
    .frame_instruction = offsetof(_PyInterpreterFrame, prev_instr)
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
                           .perf_spent = cframe.perf_spent,            \
                           .current_frame = frame,                     \
                           .previous = tstate->cframe};                \
      tstate->cframe = &cframe;                                        \
      names = frame->f_code->co_names;                                 \
      consts = frame->f_code->co_consts;                               \
      first_instr = _PyCode_CODE(frame->f_code);                       \
    } while (0)

#  define _PyPerf_SET_SPENT(spent) (cframe.perf_spent = (spent))

static inline void
_PyPerf_SetSpent(PyThreadState *tstate, _PyInterpreterFrame *entry,
                 uint32_t spent)
{
    (void)entry;
    tstate->cframe->perf_spent = spent;
}

static inline uint32_t
_PyPerf_SpentAt(PyThreadState *tstate, _PyInterpreterFrame *frame)
{
    (void)frame;
    return tstate->cframe->perf_spent;
}

// A greenlet's first _PyCFrame is a copy of another's, with no frame.
static inline uint32_t
_PyPerf_SpentAbove(PyThreadState *tstate, _PyInterpreterFrame *entry)
{
    _PyCFrame *above = entry ? tstate->cframe->previous : tstate->cframe;
    return above->current_frame ? above->perf_spent : _PyPerf_SPENT_UNKNOWN;
}

#  define _PyPerf_ALSO_UNMARKED(op)                                        \
    ((op) == LOAD_FAST__LOAD_FAST || (op) == LOAD_FAST__LOAD_CONST ||      \
     (op) == LOAD_CONST__LOAD_FAST || (op) == EXTENDED_ARG_QUICK ||        \
     (op) == JUMP_BACKWARD_QUICK || (op) == KW_NAMES || (op) == PRECALL || \
     (op) == PRECALL_PYFUNC || (op) == PRECALL_BOUND_METHOD ||             \
     (op) == LOAD_METHOD_WITH_VALUES || (op) == LOAD_METHOD_NO_DICT ||     \
     (op) == LOAD_METHOD_WITH_DICT || (op) == LOAD_METHOD_MODULE ||        \
     (op) == RESUME_QUICK)
#  define _PyPerf_STARTS_FRAME(op) ((op) == RESUME_QUICK || (op) == RESUME)
#  define _PyPerf_JUMPS_BACK(op)                                             \
    ((op) == JUMP_BACKWARD_QUICK || (op) == POP_JUMP_BACKWARD_IF_TRUE ||     \
     (op) == POP_JUMP_BACKWARD_IF_FALSE ||                                   \
     (op) == POP_JUMP_BACKWARD_IF_NONE ||                                    \
     (op) == POP_JUMP_BACKWARD_IF_NOT_NONE || (op) == COMPARE_OP_INT_JUMP || \
     (op) == COMPARE_OP_FLOAT_JUMP || (op) == COMPARE_OP_STR_JUMP)
#  define _PyPerf_DROPS(op) \
    ((op) == POP_TOP || (op) == STORE_FAST || (op) == STORE_FAST__LOAD_FAST)

#  define _PyPerf_INSTRUCTION(frame) ((frame)->prev_instr)
#  define _PyPerf_STARTING (next_instr - 1)
#  define _PyPerf_CALLER_STAYS_AT_CALL 0
#  define _PyPerf_MAY_RESUME(op) true

#else
#  error "cpython-perf builds on CPython 3.11 and 3.13"
#endif

#endif
