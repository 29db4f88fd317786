// The header that every hook in CPython's files includes.

#ifndef Py_INTERNAL_PERF_H
#define Py_INTERNAL_PERF_H

#include "pycore_perf_base.h"
#include "pycore_perf_names.h"
#include "pycore_perf_remote.h"

// Tier 2 pushes and pops frames where no hook can follow it.
#if defined(PY_HAVE_PERF_TRAMPOLINE) && !defined(_Py_TIER2)
#  define _PyPerf_ENABLED 1
#else
#  define _PyPerf_ENABLED 0
#endif

// Without computed gotos, 3.11 jumps past the place of an opcode's mark.
#if _PyPerf_ENABLED && defined(HAVE_COMPUTED_GOTOS) && \
    (!defined(USE_COMPUTED_GOTOS) || USE_COMPUTED_GOTOS)
#  define _PyPerf_HAS_MARKS 1
#else
#  define _PyPerf_HAS_MARKS 0
#endif

#define _PyPerf_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define _PyPerf_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

// What is shown besides functions. One setting serves the whole process.
typedef struct {
    _PyPerfDetail detail;
    bool tasks;
} _PyPerfFeatures;

// perf_options.c: what -X options and the environment ask for.
int _PyPerf_ReadOptions(const PyConfig *config);
_PyPerfFeatures _PyPerf_ReadFeatures(const PyConfig *config);
int64_t _PyPerf_ReadKeep(const PyConfig *config);

// perf_trampoline.c: the life cycle.
void _PyPerf_InitInterpreter(PyThreadState *tstate);
int _PyPerf_Activate(PyInterpreterState *interp, _PyPerfMode mode,
                     _PyPerfError *error);
void _PyPerf_Deactivate(PyInterpreterState *interp);
// The program's own choice, to which an attached profiler may add.
_PyPerfFeatures _PyPerf_GetFeatures(void);
void _PyPerf_SetFeatures(_PyPerfFeatures features);
void _PyPerf_AnswerRemote(void);
// Upstream's name, which 3.13 calls without a hook.
PyStatus _PyPerfTrampoline_AfterFork_Child(void);
// For _posixsubprocess: this forked child needs no file of its own.
PyAPI_FUNC(void) _PyPerf_ExecFollows(void);

// perf_remote.c: what perfprof sees from outside.
PyAPI_DATA(_PyPerfRemote) _PyPerf_Remote;
void _PyPerfRemote_Publish(PyThreadState *tstate);
void _PyPerfRemote_NameThread(uint64_t ident, uint32_t tid, PyObject *name);
void _PyPerfRemote_AfterFork(void);

// perf_api.c: the sys module.
int _PyPerf_InitSys(PyObject *sys);
PyObject *_PyPerf_SysActivate(const char *backend);
PyObject *_PyPerf_SysDeactivate(void);
PyObject *_PyPerf_SysIsActive(void);

// perf_code.c: gives a code object its stub, at the current level of detail.
// `function` may be NULL.
_PyPerfStub _PyPerf_Name(PyCodeObject *code, PyObject *function);
_PyPerfText _PyPerf_TextOf(PyObject *string);

// The level of detail that is in force.
__attribute__((visibility("hidden"))) extern uint8_t _PyPerf_Detail;

// Any stub that was ever stored is safe to use, so readers need no ordering.
static inline Py_ALWAYS_INLINE _PyPerfStub
_PyPerf_StubOf(_PyInterpreterFrame *frame)
{
    PyCodeObject *code = _PyPerf_FRAME_CODE(frame);
    _PyPerfStub stub = code->_co_perf_stub;
    if (_PyPerf_UNLIKELY(!(stub & _PyPerf_Detail))) {
        stub = _PyPerf_Name(code, _PyPerf_FRAME_FUNCTION(frame));
    }
    return stub;
}

// The same, moved on to the frame's instruction if the stub has lines.
static inline _PyPerfStub
_PyPerf_PlaceOf(_PyInterpreterFrame *frame)
{
    _PyPerfStub stub = _PyPerf_StubOf(frame);
    int index = _PyInterpreterFrame_LASTI(frame);
    bool moves = (stub & _PyPerfStub_HAS_LINES) && index > 0;
    return moves ? stub + index * sizeof(_Py_CODEUNIT) : stub;
}

// 0, or _PyPerf_ACTIVE_BIT and perhaps _PyPerf_LINES_BIT.
static inline int
_PyPerf_Active(PyInterpreterState *interp)
{
    return __atomic_load_n(&interp->ceval.perf_state, __ATOMIC_RELAXED) &
           _PyPerf_BREAKER_BITS;
}

// Makes a thread tick at its next call or backward jump. A thread that has
// been waiting may have missed any number of seconds.
#define _PyPerf_TICK_SOON(tstate) \
  __atomic_store_n(&(tstate)->_perf_fuel, 0, __ATOMIC_RELAXED)

// In ceval.c's Py_DECREF(), before an object is freed. Only the lines loop has
// a use for it.
#define _PyPerf_FREEING()

#include "pycore_perf_hooks.h"
#include "pycore_perf_predict.h"
#include "pycore_perf_registers.h"

#endif
