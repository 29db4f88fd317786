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

#define _PyPerf_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define _PyPerf_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

// perf_options.c: the mode that -X options and the environment ask for.
int _PyPerf_ReadOptions(const PyConfig *config);

// perf_trampoline.c: the life cycle.
void _PyPerf_InitInterpreter(PyThreadState *tstate);
int _PyPerf_Activate(PyInterpreterState *interp, _PyPerfMode mode,
                     _PyPerfError *error);
void _PyPerf_Deactivate(PyInterpreterState *interp);
void _PyPerf_AnswerRemote(void);
// Upstream's name, which 3.13 calls without a hook.
PyStatus _PyPerfTrampoline_AfterFork_Child(void);
// For _posixsubprocess: this forked child needs no file of its own.
PyAPI_FUNC(void) _PyPerf_ExecFollows(void);

// perf_api.c: the sys module.
int _PyPerf_InitSys(PyObject *sys);
PyObject *_PyPerf_SysActivate(const char *backend);
PyObject *_PyPerf_SysDeactivate(void);
PyObject *_PyPerf_SysIsActive(void);

// perf_code.c: gives a code object its stub.
_PyPerfStub _PyPerf_Name(PyCodeObject *code);

// A stub is stored once its name is on disk, and any stub that was ever
// stored is safe to use, so readers need no ordering.
static inline Py_ALWAYS_INLINE _PyPerfStub
_PyPerf_StubOf(PyCodeObject *code)
{
    _PyPerfStub stub = code->_co_perf_stub;
    if (_PyPerf_UNLIKELY(!_PyPerfStub_IsValid(stub))) {
        stub = _PyPerf_Name(code);
    }
    return stub;
}

// _PyPerf_ACTIVE_BIT or 0.
static inline int
_PyPerf_Active(PyInterpreterState *interp)
{
    return __atomic_load_n(&interp->ceval.perf_state, __ATOMIC_RELAXED) &
           _PyPerf_ACTIVE_BIT;
}

// Our part of an eval breaker that is being computed from scratch.
static inline int
_PyPerf_BreakerBits(PyInterpreterState *interp)
{
    int poke = _PyPerfRemote_Request() ? (int)_PyPerf_POKE_BIT : 0;
    return _PyPerf_Active(interp) | poke;
}

#include "pycore_perf_hooks.h"

#endif
