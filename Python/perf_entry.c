// Gets an eval loop its block.
//
// The block lies above the loop's native frame, so it cannot change size under
// a running loop. The loop hands its frames over instead: it returns to the
// trampoline, which resizes the block and calls a new loop. A loop that began
// before activation has no trampoline to return to, and calls one.

#include "Python.h"

#include "pycore_perf.h"

#if _PyPerf_ENABLED

#  define EVAL_LOOP ((_PyPerfCallee)_PyEval_EvalFrameDefault)
#  define HERE ((uintptr_t)__builtin_frame_address(0))

// Passed from one loop to the next with no Python code in between.
typedef struct {
    _PyPerfAgain again;
    _PyPerfLoop loop;
    size_t capacity;
    int throwflag; // -1 if the loop is to carry on from `position`
    _PyPerfPosition position;
} _PyPerfHandover;

static _Thread_local _PyPerfHandover handover;

// Set under a record that says that the stack has no room for more.
static _Thread_local bool omitting;

typedef struct {
    _PyPerfStub stub; // 0 to end the chain instead
    PyObject *(*function)(void *);
    void *argument;
} Call;

static __attribute__((noinline)) PyObject *
link_and_call(const Call *call)
{
    _PyPerfSlot *slot = _PyPerf_SLOT;
    _PyPerfRecord *top = *slot;
    if (call->stub != 0) {
        _PyPerf_LinkStub(slot, top, call->stub);
    }
    else {
        *slot = NULL;
    }
    PyObject *result = call->function(call->argument);
    *slot = top;
    return result;
}

// Makes a C call under one record. Not inlined, to keep callers' frames small.
static __attribute__((noinline)) PyObject *
call_under(_PyPerfStub stub, PyObject *(*function)(void *), void *argument)
{
    Call call = {stub, function, argument};
    return _PyPerf_Trampoline(&call, NULL, 0, sizeof(_PyPerfRecord),
                              (_PyPerfCallee)link_and_call);
}

// Without a mark, these frames' time would go to the last one with a record.
static PyObject *
call_omitted(PyObject *(*function)(void *), void *argument)
{
    if (omitting) {
        return function(argument);
    }
    omitting = true;
    PyObject *result = call_under(_PyPerfNames_Omitted(), function, argument);
    omitting = false;
    return result;
}

static PyObject *
call_loop(void *tstate)
{
    return _PyEval_EvalFrameDefault(tstate, handover.position.frame,
                                    _PyPerf_ENTRY_HANDOVER);
}

static PyObject *
call_loop_under_block(void *tstate)
{
    if (handover.capacity == 0) {
        return call_omitted(call_loop, tstate);
    }
    return _PyPerf_Trampoline(
        tstate, handover.position.frame, _PyPerf_ENTRY_HANDOVER,
        handover.capacity * sizeof(_PyPerfRecord), EVAL_LOOP);
}

// Calls a loop, which takes over as `handover` says.
static PyObject *
call_new_loop(PyThreadState *tstate)
{
    // Above a greenlet's first frame lies whatever other greenlets have since
    // put there, records included.
    int own_frames = handover.throwflag < 0 ? (int)handover.loop.hidden : 0;
    if (_PyPerf_CURRENT_FRAME(tstate) == NULL &&
        _PyPerf_IN_GREENLET(tstate, own_frames)) {
        return call_under(0, call_loop_under_block, tstate);
    }
    return call_loop_under_block(tstate);
}

// Under another evaluator every call recurses in C, through two loops.
static size_t
allowance_here(PyThreadState *tstate)
{
    return _PyPerfStack_Allowance(HERE, tstate->interp->eval_frame != NULL);
}

PyObject *
_PyPerf_Enter(PyThreadState *tstate, _PyInterpreterFrame *frame, int throwflag)
{
    size_t allowance = allowance_here(tstate);
    handover.loop = (_PyPerfLoop){.hidden = 1, .entry = frame};
    handover.capacity = Py_MIN(allowance, _PyPerf_USUAL_RECORDS);
    handover.throwflag = throwflag != 0;
    handover.position.frame = frame;
    return call_new_loop(tstate);
}

bool
_PyPerf_Poll(_PyPerfLoop *loop, _PyPerfSlot *slot, PyThreadState *tstate,
             _PyInterpreterFrame *frame)
{
    if (_PyPerfRemote_Request()) {
        _PyPerf_AnswerRemote();
    }
    uintptr_t active = _PyPerf_Active(tstate->interp);
    if (loop->expected == active) {
        return false;
    }
    if (!active) {
        if (loop->recording) {
            *slot = loop->top;
            loop->recording = false;
        }
        loop->expected = 0;
        return false;
    }
    // Pairs with activation, which sets everything up before the flag.
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    loop->expected = active;
    if (!loop->recording) {
        _PyPerfBlock_Survey(loop, frame);
    }
    size_t allowance = loop->capacity ? 0 : allowance_here(tstate);
    handover.capacity = _PyPerfBlock_Wanted(loop, slot, allowance);
    if (handover.capacity != loop->capacity) {
        return true;
    }
    if (loop->capacity == 0) {
        return !omitting;
    }
    _PyPerfBlock_Settle(loop, slot, frame);
    return false;
}

PyObject *
_PyPerf_HandOver(_PyPerfLoop *loop, PyThreadState *tstate,
                 _PyInterpreterFrame *frame, _Py_CODEUNIT *next_instr,
                 PyObject **stack_pointer, int opcode, int oparg)
{
    _PyPerf_UnlinkLoop(tstate, loop->entry);
    handover.loop = *loop;
    handover.throwflag = -1;
    handover.position =
        (_PyPerfPosition){frame, next_instr, stack_pointer, opcode, oparg};
    if (loop->capacity == 0) {
        *(volatile bool *)&loop->handed_over = true;
        return call_new_loop(tstate);
    }
    handover.again = (_PyPerfAgain){
        tstate, handover.capacity * sizeof(_PyPerfRecord), EVAL_LOOP};
    return (PyObject *)((char *)&handover.again + 1);
}

int
_PyPerf_TakeOver(_PyPerfLoop *loop, _PyPerfSlot *slot)
{
    *loop = handover.loop;
    loop->expected = _PyPerf_ACTIVE_BIT;
    if (handover.capacity > 0) {
        if (loop->capacity == 0) {
            loop->top = *slot;
        }
        loop->capacity = (uint16_t)handover.capacity;
        _PyPerfBlock_Settle(loop, slot, handover.position.frame);
    }
    return handover.throwflag;
}

const _PyPerfPosition *
_PyPerf_Position(void)
{
    return &handover.position;
}

typedef struct {
    _PyPerfThrow throw;
    PyGenObject *generator;
    int close;
    PyObject *type, *value, *traceback;
} Throw;

static PyObject *
call_throw(void *argument)
{
    const Throw *t = argument;
    return t->throw(t->generator, t->close, t->type, t->value, t->traceback);
}

static __attribute__((noinline)) PyObject *
throw_under_record(_PyInterpreterFrame *frame, bool has_room,
                   _PyPerfThrow throw, PyGenObject *generator, int close,
                   PyObject *type, PyObject *value, PyObject *traceback)
{
    Throw arguments = {throw, generator, close, type, value, traceback};
    if (!has_room) {
        return call_omitted(call_throw, &arguments);
    }
    return call_under(_PyPerf_StubOf(_PyPerf_FRAME_CODE(frame)), call_throw,
                      &arguments);
}

PyObject *
_PyPerf_ThrowUnder(_PyInterpreterFrame *frame, _PyPerfThrow throw,
                   PyGenObject *generator, int close, PyObject *type,
                   PyObject *value, PyObject *traceback)
{
    bool has_room = _PyPerfStack_Allowance(HERE, true) > 0;
    if (!has_room && omitting) {
        return throw(generator, close, type, value, traceback);
    }
    return throw_under_record(frame, has_room, throw, generator, close, type,
                              value, traceback);
}

#endif
