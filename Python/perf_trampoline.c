// The life cycle: which interpreters are profiling, and who switched them on.
//
// Switching only sets a flag. Each eval loop follows at its next look at the
// eval breaker, and nothing is ever torn down, so it is safe at any moment.

#include "Python.h"

#include "pycore_initconfig.h"
#include "pycore_perf.h"
#include "pycore_perf_space.h"
#include "pycore_perf_tasks.h"
#include "pycore_pystate.h"

// In perf_state: a request from outside switched this interpreter on.
#define BY_REQUEST 0x1000

uint8_t _PyPerf_Detail = _PyPerf_FUNCTIONS;
#if _PyPerf_ENABLED
_PyPerfCallee _PyPerf_CurrentLoop = (_PyPerfCallee)_PyEval_EvalFrameDefault;
#endif

static _PyPerfFeatures own_features = {_PyPerf_FUNCTIONS, false};
static bool exec_follows;

// Puts in force whichever shows more: the program's choice or the profiler's.
// Needs _PyPerf_LOCK_STATES().
static void
apply_features(void)
{
    uint32_t request = _PyPerf_Remote.answered;
    uint32_t asked = request & _PyPerfRemote_DETAIL;
    _PyPerfDetail detail = own_features.detail;
    if (asked > detail &&
        (asked == _PyPerf_LINES || asked == _PyPerf_FIRST_LINES)) {
        detail = asked;
    }
    if (detail == _PyPerf_LINES && !_PyPerf_HAS_MARKS) {
        detail = _PyPerf_FIRST_LINES;
    }
    __atomic_store_n(&_PyPerf_Detail, detail, __ATOMIC_RELAXED);
    _PyPerf_TasksOn = own_features.tasks || (request & _PyPerfRemote_TASKS);
    bool lines = detail == _PyPerf_LINES;
#if _PyPerf_ENABLED
    __atomic_store_n(&_PyPerf_CurrentLoop, _PyPerf_LoopWith(lines),
                     __ATOMIC_RELAXED);
#endif
    for (PyInterpreterState *interp = _PyRuntime.interpreters.head;
         interp != NULL; interp = interp->next) {
        int state = interp->ceval.perf_state & ~_PyPerf_LINES_BIT;
        state |= state != 0 && lines ? _PyPerf_LINES_BIT : 0;
        __atomic_store_n(&interp->ceval.perf_state, state, __ATOMIC_RELEASE);
        _PyPerf_SetBreakers(interp, _PyPerf_Active(interp));
    }
    uint32_t setting = detail | (_PyPerf_TasksOn ? _PyPerfRemote_TASKS : 0);
    _PyPerf_Remote.setting =
        _PyPerf_Active(_PyInterpreterState_Main()) ? setting : 0;
}

// Needs _PyPerf_LOCK_STATES().
static void
set_state_locked(PyInterpreterState *interp, int state)
{
    __atomic_store_n(&interp->ceval.perf_state, state, __ATOMIC_RELEASE);
    apply_features();
}

static void
set_state(PyInterpreterState *interp, int state)
{
    _PyPerf_LOCK_STATES();
    set_state_locked(interp, state);
    _PyPerf_UNLOCK_STATES();
}

static int
start(_PyPerfMode mode, _PyPerfUrgency urgency, _PyPerfError *error)
{
#if _PyPerf_ENABLED
    return _PyPerfNames_Start(mode, urgency, error);
#else
    (void)mode;
    (void)urgency;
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
    bool attached = _PyPerf_Remote.answered != 0;
    _PyPerfUrgency urgency = attached ? _PyPerf_MAY_FAIL : _PyPerf_MAY_WAIT;
    if (state != 0 && start(mode, urgency, &error) < 0) {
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
    own_features = _PyPerf_ReadFeatures(&interp->config);
    _PyPerf_Keep = _PyPerf_ReadKeep(&interp->config);
    bool is_on = mode > 0 || own_features.tasks ||
                 own_features.detail != _PyPerf_FUNCTIONS;
    start_or_warn(interp, mode > _PyPerf_MAP ? _PyPerf_JITDUMP : _PyPerf_MAP,
                  is_on ? _PyPerf_ACTIVE_BIT : 0);
    // A request may have come early, or for an earlier life of the runtime.
    _PyPerf_Remote.answered = 0;
    _PyPerfRemote_Publish(tstate);
}

int
_PyPerf_Activate(PyInterpreterState *interp, _PyPerfMode mode,
                 _PyPerfError *error)
{
    if (start(mode, _PyPerf_MUST_WRITE, error) < 0) {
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

_PyPerfFeatures
_PyPerf_GetFeatures(void)
{
    return own_features;
}

void
_PyPerf_SetFeatures(_PyPerfFeatures features)
{
    _PyPerf_LOCK_STATES();
    own_features = features;
    apply_features();
    _PyPerf_UNLOCK_STATES();
    _PyPerf_TICK_SOON(_PyThreadState_GET());
}

void
_PyPerf_AnswerRemote(void)
{
    // Not before the options have been read, nor on the way to exec.
    if (_PyPerf_Remote.interpreters == 0 || exec_follows) {
        return;
    }
    _PyPerf_LOCK_STATES();
    uint32_t request =
        __atomic_load_n(&_PyPerf_Remote.request, __ATOMIC_RELAXED);
    _PyPerfNames_SetAttached(request != 0);
    bool started = false;
    if (request != 0) {
        _PyPerfError error;
        _PyPerfMode mode = Py_MAX(_PyPerfNames_Mode(), _PyPerf_MAP);
        started = start(mode, _PyPerf_MAY_FAIL, &error) == 0;
        _PyPerf_Remote.error = started ? 0 : error.code;
    }
    __atomic_store_n(&_PyPerf_Remote.answered, request, __ATOMIC_RELAXED);
    for (PyInterpreterState *interp = _PyRuntime.interpreters.head;
         interp != NULL; interp = interp->next) {
        int state = interp->ceval.perf_state;
        if (started && state == 0) {
            state = _PyPerf_ACTIVE_BIT | BY_REQUEST;
        }
        else if (request == 0 && (state & BY_REQUEST)) {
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
        _PyPerfRemote_AfterFork();
        // Now, as the child may soon lose the right to read its parent's file.
        _PyPerfNames_AfterFork();
        start_or_warn(interp, _PyPerfNames_Mode(), interp->ceval.perf_state);
    }
    return _PyStatus_OK();
}
