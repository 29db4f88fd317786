// An eval loop's block of frame records, and the hot path that keeps it true.
// Doc/internals.md has the picture.

#ifndef Py_INTERNAL_PERF_LOOP_H
#define Py_INTERNAL_PERF_LOOP_H

#include "pycore_perf_stack.h"
#include "pycore_perf_asm.h"
#include "pycore_perf_tasks.h"

// The slot is where a function saved its caller's frame pointer. In the eval
// loop it points to the record of the running Python frame.
typedef _PyPerfRecord *volatile _PyPerfSlot;
#define _PyPerf_SLOT ((_PyPerfSlot *)__builtin_frame_address(0))

// A tuned build has two copies of the loop, and the linker drops this one.
#ifdef _PyPerf_WEAK_LOOP
__attribute__((weak)) PyObject *
_PyEval_EvalFrameDefault(PyThreadState *, _PyInterpreterFrame *, int);
#endif

// The slot is only right if the trampoline calls the whole of the loop.
__attribute__((noinline)) PyObject *
_PyEval_EvalFrameDefault(PyThreadState *, _PyInterpreterFrame *, int);

// The copy that marks lines. Profilers take a name with such a suffix for a
// compiler's clone of the function. Only the trampoline calls it.
#if _PyPerf_HAS_MARKS
__attribute__((noinline, visibility("hidden"))) PyObject *
_PyPerf_LinesLoop(PyThreadState *, _PyInterpreterFrame *,
                  int) __asm__("_PyEval_EvalFrameDefault.lines");
#else
#  define _PyPerf_LinesLoop _PyEval_EvalFrameDefault
#endif

static inline _PyPerfCallee
_PyPerf_LoopWith(bool lines)
{
    return (_PyPerfCallee)(lines ? _PyPerf_LinesLoop
                                 : _PyEval_EvalFrameDefault);
}

// The copy for the level of detail that is in force.
__attribute__((visibility("hidden"))) extern _PyPerfCallee _PyPerf_CurrentLoop;

// Records kept free for the calls made before a full block can grow: a frame
// and the shim under it.
#define _PyPerf_SPARE_RECORDS 2

// A value of `expected` that no eval breaker has: the block needs resizing.
#define _PyPerf_RESIZE UINTPTR_MAX

// A local of the eval loop, so it moves with the stack when greenlet copies
// that. From the slot up to `top` there is one record for each of the loop's
// innermost frames, then one for all the `hidden` frames, if there are any.
typedef struct {
    // The eval breaker's flags when there is nothing to do. Any loop thus
    // notices activation through the checks that it makes anyway.
    uintptr_t expected;
    uint32_t hidden;
    uint16_t capacity; // of the block, in records; 0 if the loop has none
    uint8_t recording; // 0, or the _PyPerfDetail that its records have
    bool has_marks;    // it is the lines loop, which always records
    // A return takes the slow path from here up. NULL unless it is recording.
    _PyPerfRecord *ceiling;
    // Only set in a loop that has no block, for python-gdb.py: it has handed
    // over to a loop that it called.
    bool handed_over;
    // The rest is only set in a loop that has a block.
    _PyPerfRecord *floor; // a call takes the slow path from here down
    _PyPerfRecord *top;   // the trampoline's own frame record
    _PyInterpreterFrame *entry;
} _PyPerfLoop;

// Where in the bytecode a loop carries on from the one that it replaces.
typedef struct {
    _PyInterpreterFrame *frame;
    _Py_CODEUNIT *next_instr;
    PyObject **stack_pointer;
    int opcode; // 0, unless next_instr has to run as this opcode
    int oparg;
    uint32_t spent; // for the new loop to note; see pycore_perf_stack.h
} _PyPerfPosition;

// perf_block.c: what is in the block.
void _PyPerfBlock_Push(_PyPerfLoop *loop, _PyPerfSlot *slot,
                       _PyInterpreterFrame *frame);
void _PyPerfBlock_Pop(_PyPerfLoop *loop, _PyPerfSlot *slot,
                      _PyInterpreterFrame *frame);
// Counts the frames of a loop that is not recording, all as hidden.
void _PyPerfBlock_Survey(_PyPerfLoop *loop, _PyInterpreterFrame *frame);
// The capacity that the loop should have now, at most `allowance`.
size_t _PyPerfBlock_Wanted(const _PyPerfLoop *loop, _PyPerfSlot *slot,
                           size_t allowance);
// Starts or goes on recording in a block of that capacity, with or without
// marks from now on.
void _PyPerfBlock_Settle(_PyPerfLoop *loop, _PyPerfSlot *slot,
                         _PyInterpreterFrame *frame, bool has_marks);

// perf_tick.c
__attribute__((cold)) void _PyPerf_Tick(_PyPerfLoop *loop, _PyPerfSlot *slot,
                                        PyThreadState *tstate);

// perf_entry.c: how a loop gets a block, or another one.
PyObject *_PyPerf_Enter(PyThreadState *tstate, _PyInterpreterFrame *frame,
                        int throwflag);
// Follows a switch of profiling or of lines. True if the loop must hand over.
bool _PyPerf_Poll(_PyPerfLoop *loop, _PyPerfSlot *slot, PyThreadState *tstate,
                  _PyInterpreterFrame *frame);
// Returns what the loop must return.
PyObject *_PyPerf_HandOver(_PyPerfLoop *loop, PyThreadState *tstate,
                           _PyInterpreterFrame *frame,
                           _Py_CODEUNIT *next_instr, PyObject **stack_pointer,
                           int opcode, int oparg);
// For _PyPerf_ENTRY_HANDOVER. Returns the real throwflag, or -1 if the loop
// is to carry on from _PyPerf_Position().
int _PyPerf_TakeOver(_PyPerfLoop *loop, _PyPerfSlot *slot);
const _PyPerfPosition *_PyPerf_Position(void);

// perf_under.c
// Returns function(first, second, third), called under records for these
// stubs, outermost first. With none, the chain of records ends there.
PyObject *_PyPerf_CallUnder(_PyPerfStep function, void *first, void *second,
                            void *third, const _PyPerfStub *stubs,
                            size_t count);
// The stub for a frame that a throw() passes through, or 0 for no record.
_PyPerfStub _PyPerf_ThrowStub(PyThreadState *tstate,
                              _PyInterpreterFrame *frame);
typedef PyObject *(*_PyPerfThrow)(PyGenObject *, int, PyObject *, PyObject *,
                                  PyObject *);
PyObject *_PyPerf_ThrowUnder(PyGenObject *generator, int close, PyObject *type,
                             PyObject *value, PyObject *traceback,
                             _PyPerfStub stub, _PyPerfThrow throw);

// For a slow path. Sharing a load with it would cost the hot path a register.
static inline Py_ALWAYS_INLINE uint8_t
_PyPerf_Recording(const _PyPerfLoop *loop)
{
    return *(const volatile uint8_t *)&loop->recording;
}

// For a record that the slot does not lead to yet.
static inline Py_ALWAYS_INLINE void
_PyPerf_Fill(volatile _PyPerfRecord *record, _PyPerfStub stub)
{
    uintptr_t address = _PyPerf_Arena + stub;
    record->previous = (_PyPerfRecord *)record + 1;
    record->address = address;
}

// A sample can land between any two stores, so the slot moves last.
static inline Py_ALWAYS_INLINE void
_PyPerf_Link(_PyPerfSlot *slot, _PyPerfRecord *current, _PyPerfRecord content)
{
    volatile _PyPerfRecord *record = current - 1;
    record->previous = content.previous;
    record->address = content.address;
    *slot = current - 1;
}

static inline Py_ALWAYS_INLINE void
_PyPerf_LinkStub(_PyPerfSlot *slot, _PyPerfRecord *current, _PyPerfStub stub)
{
    _PyPerf_Link(slot, current,
                 (_PyPerfRecord){current, _PyPerf_Arena + stub});
}

static inline Py_ALWAYS_INLINE void
_PyPerf_Push(_PyPerfLoop *loop, _PyPerfSlot *slot, _PyInterpreterFrame *frame)
{
    _PyPerfRecord *current = *slot;
    _PyPerfStub stub = _PyPerf_FRAME_CODE(frame)->_co_perf_stub;
    // The casts let each test take its operand straight from memory.
    if (_PyPerf_LIKELY(((uint8_t)stub & loop->recording) &&
                       current > *(_PyPerfSlot *)&loop->floor)) {
        _PyPerf_LinkStub(slot, current, stub);
    }
    else if (_PyPerf_Recording(loop)) {
        _PyPerfBlock_Push(loop, slot, frame);
    }
}

// A copy of the caller's record makes a shim invisible.
static inline Py_ALWAYS_INLINE void
_PyPerf_PushShim(_PyPerfLoop *loop, _PyPerfSlot *slot,
                 _PyInterpreterFrame *shim)
{
    _PyPerfRecord *current = *slot;
    if (_PyPerf_LIKELY(loop->recording && current > loop->floor)) {
        volatile _PyPerfRecord *caller = current;
        _PyPerf_Link(slot, current,
                     (_PyPerfRecord){caller->previous, caller->address});
    }
    else if (loop->recording) {
        _PyPerfBlock_Push(loop, slot, shim);
    }
}

static inline Py_ALWAYS_INLINE void
_PyPerf_Pop(_PyPerfLoop *loop, _PyPerfSlot *slot, _PyInterpreterFrame *caller)
{
    _PyPerfRecord *current = *slot;
    if (_PyPerf_LIKELY(current < loop->ceiling)) {
        *slot = current + 1;
    }
    else if (loop->recording) {
        _PyPerfBlock_Pop(loop, slot, caller);
    }
}

// For _PyPerf_ENTRY_USUAL. The frame's record is still to be pushed.
static inline Py_ALWAYS_INLINE void
_PyPerf_Begin(_PyPerfLoop *loop, _PyPerfSlot *slot, _PyInterpreterFrame *frame,
              bool has_marks)
{
    _PyPerfRecord *top = *slot;
    // Copied, each takes one store.
    static const _PyPerfLoop usual[] = {
        {.expected = _PyPerf_ACTIVE_BIT, .capacity = _PyPerf_USUAL_RECORDS},
        {.expected = _PyPerf_ACTIVE_BIT | _PyPerf_LINES_BIT,
         .capacity = _PyPerf_USUAL_RECORDS,
         .recording = _PyPerf_LINES,
         .has_marks = true},
    };
    __builtin_memcpy(loop, &usual[has_marks], offsetof(_PyPerfLoop, ceiling));
    if (!has_marks) {
        loop->recording = _PyPerf_Detail;
    }
    loop->floor = top - (_PyPerf_USUAL_RECORDS - _PyPerf_SPARE_RECORDS);
    loop->ceiling = top;
    loop->top = top;
    loop->entry = frame;
}

#endif
