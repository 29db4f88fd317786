// Gets an eval loop its block.
//
// The block lies above the loop's native frame, so it cannot change size under
// a running loop. The loop hands its frames over instead: it returns to the
// trampoline, which resizes the block and calls a new loop. A loop that began
// before activation has no trampoline to return to, and calls one. Frames move
// into and out of the lines loop in the same way.

#include "Python.h"

#include "pycore_perf.h"

#if _PyPerf_ENABLED

#  define HERE ((uintptr_t)__builtin_frame_address(0))

// Passed from one loop to the next with no Python code in between.
typedef struct {
    _PyPerfAgain again;
    _PyPerfLoop loop;
    size_t capacity;
    int active;        // the _PyPerf_Active() that the new loop is for
    bool needs_marker; // for a loop that gets no block
    uintptr_t start;   // where its cost begins, if the block is a tight one
    int throwflag;     // -1 if the loop is to carry on from `position`
    _PyPerfPosition position;
} _PyPerfHandover;

static _Thread_local _PyPerfHandover handover;

// What the marker of a throw() takes, where there is one.
#  define THROW_COST 256

// The lines loop always has a block to mark.
static bool
gets_marks(void)
{
    return handover.capacity > 0 && (handover.active & _PyPerf_LINES_BIT);
}

static PyObject *
call_loop(void *tstate, void *Py_UNUSED(second), void *Py_UNUSED(third))
{
    return _PyEval_EvalFrameDefault(tstate, handover.position.frame,
                                    _PyPerf_ENTRY_HANDOVER);
}

static PyObject *
call_loop_under_block(void *tstate, void *Py_UNUSED(second),
                      void *Py_UNUSED(third))
{
    // Without a marker, these frames' time would go to the last with a record.
    if (handover.needs_marker) {
        return _PyPerf_CallUnder(call_loop, tstate, NULL, NULL,
                                 &_PyPerf_Markers.omitted, 1);
    }
    if (handover.capacity == 0) {
        return call_loop(tstate, NULL, NULL);
    }
    return _PyPerf_Trampoline(tstate, handover.position.frame,
                              _PyPerf_ENTRY_HANDOVER,
                              handover.capacity * sizeof(_PyPerfRecord),
                              _PyPerf_LoopWith(gets_marks()));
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
        return _PyPerf_CallUnder(call_loop_under_block, tstate, NULL, NULL,
                                 &_PyPerf_Markers.omitted, 0);
    }
    return call_loop_under_block(tstate, NULL, NULL);
}

// Returns how many records a loop's first block may hold, and notes in
// `handover` what follows from that. Our use of the stack begins at `start`.
// `entry` is NULL, or the entry frame of a loop that is running.
static __attribute__((noinline)) size_t
plan_block(PyThreadState *tstate, _PyInterpreterFrame *entry, uintptr_t start)
{
    handover.needs_marker = false;
    handover.start = 0;
    handover.position.spent = 0;
    size_t room = _PyPerfStack_Room(HERE);
    if (room > 0) {
        return room;
    }
    uint32_t spent = _PyPerf_SpentAbove(tstate, entry);
    if (spent == _PyPerf_SPENT_UNKNOWN) {
        // Tight blocks are at most a third of the stack that they lie in.
        spent = (uint32_t)(_PyPerfStack_Depth(HERE) / 3);
    }
    room = _PyPerfStack_TightRoom(HERE, spent);
    handover.needs_marker = room == 0 && spent != _PyPerf_OMITTING;
    handover.start = room > 0 ? start : 0;
    handover.position.spent = room > 0 ? spent : _PyPerf_OMITTING;
    return room;
}

PyObject *
_PyPerf_Enter(PyThreadState *tstate, _PyInterpreterFrame *frame, int throwflag)
{
    uintptr_t start = HERE + (throwflag ? THROW_COST : 0);
    size_t allowance = plan_block(tstate, NULL, start);
    handover.loop = (_PyPerfLoop){.hidden = 1, .entry = frame};
    handover.capacity = Py_MIN(allowance, _PyPerf_USUAL_RECORDS);
    handover.active = _PyPerf_ACTIVE_BIT | _PyPerf_Active(tstate->interp);
    handover.throwflag = throwflag != 0;
    handover.position.frame = frame;
    return call_new_loop(tstate);
}

bool
_PyPerf_Poll(_PyPerfLoop *loop, _PyPerfSlot *slot, PyThreadState *tstate,
             _PyInterpreterFrame *frame)
{
    int active = _PyPerf_Active(tstate->interp);
    if (loop->expected == (uintptr_t)active) {
        return false;
    }
    loop->expected = handover.active = active;
    // With no frame left, the loop is about to return.
    if (loop->recording && *slot == loop->top) {
        return false;
    }
    if (!active) {
        if (loop->recording) {
            *slot = loop->top;
            loop->recording = 0;
            loop->ceiling = NULL;
        }
        handover.capacity = loop->capacity;
        return loop->has_marks;
    }
    // Pairs with activation, which sets everything up before the flag.
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    if (!loop->recording) {
        _PyPerfBlock_Survey(loop, frame);
    }
    size_t allowance =
        loop->capacity ? 0 : plan_block(tstate, loop->entry, (uintptr_t)slot);
    handover.capacity = _PyPerfBlock_Wanted(loop, slot, allowance);
    if (handover.capacity != loop->capacity ||
        gets_marks() != loop->has_marks) {
        return true;
    }
    if (loop->capacity == 0) {
        // It may be under its own marker from before a deactivation.
        bool is_marked =
            _PyPerf_SpentAt(tstate, loop->entry) == _PyPerf_OMITTING;
        _PyPerf_SetSpent(tstate, loop->entry, _PyPerf_OMITTING);
        return handover.needs_marker && !is_marked;
    }
    _PyPerfBlock_Settle(loop, slot, frame, loop->has_marks);
    return false;
}

PyObject *
_PyPerf_HandOver(_PyPerfLoop *loop, PyThreadState *tstate,
                 _PyInterpreterFrame *frame, _Py_CODEUNIT *next_instr,
                 PyObject **stack_pointer, int opcode, int oparg)
{
    uint32_t spent = handover.position.spent;
    if (loop->capacity > 0) {
        spent = _PyPerf_SpentAt(tstate, loop->entry);
        handover.start = 0;
    }
    _PyPerf_UnlinkLoop(tstate, loop->entry);
    handover.loop = *loop;
    handover.throwflag = -1;
    handover.position = (_PyPerfPosition){frame,  next_instr, stack_pointer,
                                          opcode, oparg,      spent};
    if (loop->capacity == 0) {
        *(volatile bool *)&loop->handed_over = true;
        return call_new_loop(tstate);
    }
    handover.again =
        (_PyPerfAgain){tstate, handover.capacity * sizeof(_PyPerfRecord),
                       _PyPerf_LoopWith(gets_marks())};
    return (PyObject *)((char *)&handover.again + 1);
}

int
_PyPerf_TakeOver(_PyPerfLoop *loop, _PyPerfSlot *slot)
{
    *loop = handover.loop;
    loop->expected = handover.active;
    if (handover.start != 0) {
        handover.position.spent +=
            (uint32_t)(handover.start - (uintptr_t)slot);
    }
    if (!handover.active) {
        loop->has_marks = false;
    }
    else if (handover.capacity > 0) {
        if (loop->capacity == 0) {
            loop->top = *slot;
        }
        loop->capacity = (uint16_t)handover.capacity;
        _PyPerfBlock_Settle(loop, slot, handover.position.frame, gets_marks());
    }
    return handover.throwflag;
}

const _PyPerfPosition *
_PyPerf_Position(void)
{
    return &handover.position;
}

#endif
