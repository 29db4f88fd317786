// The hot paths that keep a frame record on the running line.
//
// With lines, frames run in a second copy of the eval loop, which
// pycore_perf_lines_loop.h compiles. There most opcodes store their address in
// the stub into the current record: a mark. Included by pycore_perf_hooks.h
// only.

#ifndef Py_INTERNAL_PERF_MARKS_H
#define Py_INTERNAL_PERF_MARKS_H

// Where marks go. A local of the lines loop, set at each change of frame.
typedef struct {
    // The running frame's record or, if its stub has no lines, `scratch`.
    volatile _PyPerfRecord *volatile record;
    // From an instruction to its address in the stub.
    volatile uintptr_t distance;
    _PyPerfRecord scratch;
} _PyPerfMarks;

// perf_lines.c: follows any change to the block, and marks the frame.
__attribute__((cold)) void _PyPerfLines_Follow(_PyPerfMarks *marks,
                                               const _PyPerfLoop *loop,
                                               _PyPerfSlot *slot,
                                               _PyInterpreterFrame *frame);

static inline Py_ALWAYS_INLINE void
_PyPerf_Mark(_PyPerfMarks *marks, const _Py_CODEUNIT *instruction)
{
    marks->record->address = marks->distance + (uintptr_t)instruction;
}

// For a frame whose stub has lines. Returns the address for its record. A new
// frame is at its first instruction, which saves a load.
static inline Py_ALWAYS_INLINE uintptr_t
_PyPerf_Aim(_PyPerfMarks *marks, _PyPerfRecord *record,
            _PyInterpreterFrame *frame, _PyPerfStub stub, bool is_new)
{
    uintptr_t start = _PyPerf_Arena + stub;
    // Left to reorder the sums, compilers take more instructions.
    __asm__("" : "+r"(start));
    uintptr_t distance =
        start - (uintptr_t)_PyCode_CODE(_PyPerf_FRAME_CODE(frame));
    uintptr_t address =
        is_new ? start : distance + (uintptr_t)_PyPerf_INSTRUCTION(frame);
    marks->record = record;
    marks->distance = distance;
    return address;
}

static inline Py_ALWAYS_INLINE void
_PyPerf_PushMarked(_PyPerfMarks *marks, _PyPerfLoop *loop, _PyPerfSlot *slot,
                   _PyInterpreterFrame *frame, bool is_new)
{
    _PyPerfRecord *current = *slot;
    _PyPerfStub stub = _PyPerf_FRAME_CODE(frame)->_co_perf_stub;
    if (_PyPerf_LIKELY((stub & _PyPerfStub_HAS_LINES) &&
                       current > *(_PyPerfSlot *)&loop->floor)) {
        uintptr_t address =
            _PyPerf_Aim(marks, current - 1, frame, stub, is_new);
        _PyPerf_Link(slot, current, (_PyPerfRecord){current, address});
    }
    else {
        _PyPerfBlock_Push(loop, slot, frame);
        _PyPerfLines_Follow(marks, loop, slot, frame);
    }
}

static inline Py_ALWAYS_INLINE void
_PyPerf_PopMarked(_PyPerfMarks *marks, _PyPerfLoop *loop, _PyPerfSlot *slot,
                  _PyInterpreterFrame *caller)
{
    _PyPerfRecord *current = *slot;
    if (_PyPerf_UNLIKELY(current >= loop->ceiling)) {
        _PyPerfBlock_Pop(loop, slot, caller);
        _PyPerfLines_Follow(marks, loop, slot, caller);
        return;
    }
    *slot = ++current;
#if _PyPerf_CALLER_STAYS_AT_CALL
    // The call's mark gives the distance. Under the loop's entry frame this
    // reads a real frame record, but that frame's one opcode is unmarked.
    uintptr_t address = current->address;
    if (_PyPerf_LIKELY(address & _PyPerfStub_HAS_LINES)) {
        marks->distance = address - (uintptr_t)_PyPerf_INSTRUCTION(caller);
        marks->record = current;
    }
    else {
        marks->record = &marks->scratch;
    }
#else
    _PyPerfStub stub = _PyPerf_FRAME_CODE(caller)->_co_perf_stub;
    if (_PyPerf_LIKELY(stub & _PyPerfStub_HAS_LINES)) {
        (void)_PyPerf_Aim(marks, current, caller, stub, false);
    }
    else {
        _PyPerfLines_Follow(marks, loop, slot, caller);
    }
#endif
}

// The rest uses the loop's locals, and is empty outside the lines loop.
#define _PyPerf_MARK(instruction)             \
  do {                                        \
    if (_PyPerf_IN_LINES_LOOP) {              \
      _PyPerf_Mark(&perf_marks, instruction); \
    }                                         \
  } while (0)

#define _PyPerf_FOLLOW(frame)                                       \
  do {                                                              \
    if (_PyPerf_IN_LINES_LOOP) {                                    \
      _PyPerfLines_Follow(&perf_marks, &perf, _PyPerf_SLOT, frame); \
    }                                                               \
  } while (0)

// Where an unmarked instruction turns out to have real work to do.
#define _PyPerf_MARK_LATE() _PyPerf_MARK(_PyPerf_INSTRUCTION(frame))

#define _PyPerf_DEOPTIMISED()               \
  do {                                      \
    if (_PyPerf_IS_UNMARKED(perf_opcode)) { \
      _PyPerf_MARK_LATE();                  \
    }                                       \
  } while (0)

#endif
