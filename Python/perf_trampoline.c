// The life cycle: which interpreters are profiling, and who switched them on.
//
// Switching only sets a flag. Each eval loop follows at its next look at the
// eval breaker, and nothing is ever torn down, so it is safe at any moment.

#include "Python.h"

#include "pycore_initconfig.h"
#include "pycore_perf.h"
#include "pycore_pystate.h"

// In perf_state: a request from outside switched this interpreter on.
#define BY_REQUEST 0x100

_PyPerfRemote _PyPerf_Remote = {
    .cookie = {'c', 'p', 'y', 't', 'h', 'o', 'n', '-', 'p', 'e', 'r', 'f', '/',
               'r', 'c', '1'},
    .self = &_PyPerf_Remote,
    .poke_bit = _PyPerf_POKE_BIT,
    .interp_next = offsetof(PyInterpreterState, next),
    .interp_threads = offsetof(PyInterpreterState, threads.head),
    .thread_next = offsetof(PyThreadState, next),
    .breaker_offset = _PyPerf_BREAKER_OFFSET,
    .breaker_per_thread = _PyPerf_BREAKER_PER_THREAD,
};

static bool exec_follows;

// Needs _PyPerf_LOCK_STATES().
static void
set_state_locked(PyInterpreterState *interp, int state)
{
    __atomic_store_n(&interp->ceval.perf_state, state, __ATOMIC_RELEASE);
    _PyPerf_SetBreakers(interp, state != 0);
    _PyPerf_Remote.backend = _PyPerfNames_Mode();
    if (interp == _PyInterpreterState_Main()) {
        _PyPerf_Remote.active = state != 0;
        _PyPerf_Remote.switched_on = (state & BY_REQUEST) != 0;
    }
}

static void
set_state(PyInterpreterState *interp, int state)
{
    _PyPerf_LOCK_STATES();
    set_state_locked(interp, state);
    _PyPerf_UNLOCK_STATES();
}

static int
start(_PyPerfMode mode, _PyPerfError *error)
{
#if _PyPerf_ENABLED
    return _PyPerfNames_Start(mode, error);
#else
    (void)mode;
    *error = (_PyPerfError){.code = ENOTSUP};
#  ifdef PY_HAVE_PERF_TRAMPOLINE
    error->cause =
        "Cannot activate the perf trampoline in a build with the JIT";
#  else
    error->cause = "perf trampoline not available";
#  endif
    return -1;
#endif
}

// Where there is no caller to raise an exception in.
static void
start_or_warn(PyInterpreterState *interp, _PyPerfMode mode, int state)
{
    _PyPerfError error;
    if (state != 0 && start(mode, &error) < 0) {
        _PyPerf_WarnOnce(&error);
        state = 0;
    }
    set_state(interp, state);
}

void
_PyPerf_InitInterpreter(PyThreadState *tstate)
{
    PyInterpreterState *interp = tstate->interp;
    PyInterpreterState *main = _PyInterpreterState_Main();
    if (interp != main) {
        _PyPerf_LOCK_STATES();
        set_state_locked(interp, main->ceval.perf_state);
        _PyPerf_UNLOCK_STATES();
        return;
    }
    int mode = _PyPerf_CONFIGURED_MODE(&interp->config);
    start_or_warn(interp, mode > _PyPerf_MAP ? _PyPerf_JITDUMP : _PyPerf_MAP,
                  mode > 0 ? _PyPerf_ACTIVE_BIT : 0);
#if _PyPerf_ENABLED
    _PyPerf_Remote.interpreters = (void *)&_PyRuntime.interpreters.head;
#endif
}

int
_PyPerf_Activate(PyInterpreterState *interp, _PyPerfMode mode,
                 _PyPerfError *error)
{
    if (start(mode, error) < 0) {
        return -1;
    }
    set_state(interp, _PyPerf_ACTIVE_BIT);
    return 0;
}

void
_PyPerf_Deactivate(PyInterpreterState *interp)
{
    set_state(interp, 0);
}

void
_PyPerf_AnswerRemote(void)
{
    _PyPerf_LOCK_STATES();
    uint32_t request =
        __atomic_exchange_n(&_PyPerf_Remote.request, 0, __ATOMIC_RELAXED);
    _PyPerfError error = {0};
    if (request == _PyPerfRemote_SWITCH_ON) {
        _PyPerfMode mode = _PyPerfNames_Mode();
        (void)start(mode == _PyPerf_OFF ? _PyPerf_MAP : mode, &error);
        _PyPerf_Remote.error = error.code;
    }
    for (PyInterpreterState *interp = _PyRuntime.interpreters.head;
         interp != NULL; interp = interp->next) {
        int state = interp->ceval.perf_state;
        if (request == _PyPerfRemote_SWITCH_ON && !error.code && state == 0) {
            state = _PyPerf_ACTIVE_BIT | BY_REQUEST;
        }
        else if (request == _PyPerfRemote_RESTORE && (state & BY_REQUEST)) {
            state = 0;
        }
        set_state_locked(interp, state);
    }
    _PyPerf_UNLOCK_STATES();
}

void
_PyPerf_ExecFollows(void)
{
    exec_follows = true;
}

PyStatus
_PyPerfTrampoline_AfterFork_Child(void)
{
    PyInterpreterState *interp = _PyInterpreterState_GET();
    if (exec_follows) {
        set_state(interp, 0);
    }
    else {
        // Now, as the child may soon lose the right to read its parent's file.
        _PyPerfNames_AfterFork();
        start_or_warn(interp, _PyPerfNames_Mode(), interp->ceval.perf_state);
    }
    return _PyStatus_OK();
}
