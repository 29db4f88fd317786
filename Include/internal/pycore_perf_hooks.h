// What the hooks in the eval loop and in generators expand to. The macros use
// the loop's own locals and labels. Included by pycore_perf.h only.

#ifndef Py_INTERNAL_PERF_HOOKS_H
#define Py_INTERNAL_PERF_HOOKS_H

#if _PyPerf_ENABLED

#  include "pycore_perf_loop.h"
#  include "pycore_perf_marks.h"

// pycore_perf_lines_loop.h makes this 1 for its copy of the loop.
#  define _PyPerf_IN_LINES_LOOP 0

// In place of _PyEval_EvalFrame(). Another evaluator goes first, and the loop
// gets its block once that evaluator calls it.
static inline PyObject *
_PyPerf_EvalFrame(PyThreadState *tstate, _PyInterpreterFrame *frame,
                  int throwflag)
{
    if (_PyPerf_UNLIKELY(tstate->interp->eval_frame != NULL) ||
        !_PyPerf_Active(tstate->interp)) {
        return _PyEval_EvalFrame(tstate, frame, throwflag);
    }
    if (_PyPerf_UNLIKELY(throwflag || _PyPerf_CURRENT_FRAME(tstate) == NULL ||
                         !_PyPerfStack_IsRoomy((uintptr_t)_PyPerf_SLOT))) {
        return _PyPerf_Enter(tstate, frame, throwflag);
    }
    return _PyPerf_Trampoline(
        tstate, frame, _PyPerf_ENTRY_USUAL,
        _PyPerf_USUAL_RECORDS * sizeof(_PyPerfRecord),
        __atomic_load_n(&_PyPerf_CurrentLoop, __ATOMIC_RELAXED));
}

// In place of a throw that goes through `frame` on its way down a chain of
// `yield from`.
#  define _PyPerf_THROW_UNDER(frame, throw, ...)                           \
    __extension__({                                                        \
_PyPerfStub stub =                                                         \
    _PyPerf_Active(tstate->interp) ? _PyPerf_ThrowStub(tstate, frame) : 0; \
stub ? _PyPerf_ThrowUnder(__VA_ARGS__, stub, throw) : throw(__VA_ARGS__);  \
    })

// At the top of the loop, before it links its first frame. A caller that is
// not ours is noticed at the first RESUME, which a throw does not reach.
#  define _PyPerf_LOOP_ENTRY()                                           \
    _PyPerfLoop perf;                                                    \
    _PyPerfMarks perf_marks;                                             \
    _PyPerf_SET_SPENT(0);                                                \
    _PyPerf_CHECKS_FIRST(0);                                             \
    if (_PyPerf_LIKELY(throwflag == _PyPerf_ENTRY_USUAL)) {              \
      _PyPerf_Begin(&perf, _PyPerf_SLOT, frame, _PyPerf_IN_LINES_LOOP);  \
      if (_PyPerf_IN_LINES_LOOP) {                                       \
        _PyPerf_CALLED();                                                \
      }                                                                  \
      else {                                                             \
        _PyPerf_LinkStub(_PyPerf_SLOT, perf.top, _PyPerf_StubOf(frame)); \
      }                                                                  \
      throwflag = 0;                                                     \
    }                                                                    \
    else {                                                               \
      __builtin_memset(&perf, 0, offsetof(_PyPerfLoop, floor));          \
      if (_PyPerf_UNLIKELY(throwflag)) {                                 \
        if (throwflag == _PyPerf_ENTRY_HANDOVER) {                       \
          throwflag = _PyPerf_TakeOver(&perf, _PyPerf_SLOT);             \
          _PyPerf_FOLLOW(_PyPerf_Position()->frame);                     \
          _PyPerf_SET_SPENT(_PyPerf_Position()->spent);                  \
          if (throwflag < 0) {                                           \
            goto perf_carry_on;                                          \
          }                                                              \
        }                                                                \
        else if (_PyPerf_Active(tstate->interp)) {                       \
          return _PyPerf_Enter(tstate, frame, throwflag);                \
        }                                                                \
      }                                                                  \
    }

// The loop's cold code, where nothing falls through to it.
#  define _PyPerf_LOOP_LABELS()                                              \
  perf_poll:                                                                 \
    if (!_PyPerf_Poll(&perf, _PyPerf_SLOT, tstate, frame)) {                 \
      _PyPerf_FOLLOW(frame);                                                 \
      DISPATCH();                                                            \
    }                                                                        \
    opcode = oparg = 0;                                                      \
  perf_hand_over:                                                            \
    __attribute__((unused));                                                 \
    return _PyPerf_HandOver(&perf, tstate, frame, next_instr, stack_pointer, \
                            opcode, oparg);                                  \
  perf_carry_on : {                                                          \
    const _PyPerfPosition *position = _PyPerf_Position();                    \
    frame = position->frame;                                                 \
    next_instr = position->next_instr;                                       \
    stack_pointer = position->stack_pointer;                                 \
    opcode = position->opcode;                                               \
    oparg = position->oparg;                                                 \
    _PyPerf_RELINK_LOOP(perf.entry);                                         \
    if (opcode != 0) {                                                       \
      DISPATCH_GOTO();                                                       \
    }                                                                        \
    DISPATCH();                                                              \
  }

// `frame` has just become the current frame, by a call or by a return.
#  define _PyPerf_CALLED()                                             \
    (_PyPerf_IN_LINES_LOOP                                             \
         ? _PyPerf_PushMarked(&perf_marks, &perf, _PyPerf_SLOT, frame, \
                              !_PyPerf_MAY_RESUME(perf_opcode))        \
         : _PyPerf_Push(&perf, _PyPerf_SLOT, frame))
#  define _PyPerf_RETURNED()                                          \
    (_PyPerf_IN_LINES_LOOP                                            \
         ? _PyPerf_PopMarked(&perf_marks, &perf, _PyPerf_SLOT, frame) \
         : _PyPerf_Pop(&perf, _PyPerf_SLOT, frame))
#  define _PyPerf_CALLED_SHIM(shim) _PyPerf_PushShim(&perf, _PyPerf_SLOT, shim)

// Outside an opcode's block, as in 3.11's code for tracing.
enum {
    perf_opcode = -1
};

// After an opcode's label. Tells the macros in its block which opcode it is.
#  define _PyPerf_OPCODE(op)          \
    _PyPerf_PIN_AT(op);               \
    if (!_PyPerf_IS_UNMARKED(op)) {   \
      _PyPerf_MARK(_PyPerf_STARTING); \
    }                                 \
    if (_PyPerf_STARTS_FRAME(op)) {   \
      _PyPerf_BURN(1);                \
    }                                 \
    if (sizeof(enum {perf_opcode = (op)}))

// Before a look at the eval breaker. One turn of a loop can take much longer
// than a call, so it burns more.
#  define _PyPerf_BEFORE_BREAKER()           \
    do {                                     \
      if (_PyPerf_JUMPS_BACK(perf_opcode)) { \
        _PyPerf_BURN(4);                     \
      }                                      \
    } while (0)

#  define _PyPerf_BURN(fuel)                                      \
    do {                                                          \
      if (_PyPerf_UNLIKELY((tstate->_perf_fuel -= (fuel)) < 0)) { \
        _PyPerf_Tick(&perf, _PyPerf_SLOT, tstate);                \
      }                                                           \
    } while (0)

// The eval breaker's flags when there is nothing to do.
#  define _PyPerf_EXPECTED (perf.expected)

// Between two instructions, where returns may have left much of the block
// free: that would push the records out of a profiler's copy of the stack.
// The argument, if any, loads the loop's locals from `frame`.
#  define _PyPerf_SETTLE(...)                                  \
    do {                                                       \
      if (_PyPerf_UNLIKELY(perf.expected == _PyPerf_RESIZE)) { \
        __VA_ARGS__;                                           \
        goto perf_poll;                                        \
      }                                                        \
    } while (0)

// Between two instructions, once the eval breaker has been handled.
#  define _PyPerf_POLL() goto perf_poll

// The same, where CPython handles the eval breaker only on a condition.
#  define _PyPerf_POLL_UNLESS(condition) \
    do {                                 \
      if (!(condition)) {                \
        goto perf_poll;                  \
      }                                  \
    } while (0)

// Before an instruction has had any effect. A new loop runs it again.
#  define _PyPerf_POLL_BEFORE(op)                             \
    do {                                                      \
      if (_PyPerf_Poll(&perf, _PyPerf_SLOT, tstate, frame)) { \
        _PyPerf_REWIND();                                     \
        opcode = (op);                                        \
        goto perf_hand_over;                                  \
      }                                                       \
      _PyPerf_FOLLOW(frame);                                  \
    } while (0)

// For a RESUME that may not check the eval breaker at all.
#  define _PyPerf_RESUMED(op)                            \
    do {                                                 \
      uintptr_t active = _PyPerf_Active(tstate->interp); \
      if (_PyPerf_UNLIKELY(perf.expected != active)) {   \
        _PyPerf_POLL_BEFORE(op);                         \
      }                                                  \
    } while (0)

// Most instructions check the eval breaker last. The others say so.
#  define _PyPerf_CHECKS_FIRST(op) \
    enum {                         \
      perf_checks_first = (op)     \
    }

#  define _PyPerf_BREAKER_HANDLED()           \
    do {                                      \
      if (perf_checks_first == 0) {           \
        _PyPerf_POLL();                       \
      }                                       \
      _PyPerf_POLL_BEFORE(perf_checks_first); \
    } while (0)

#else

#  define _PyPerf_EvalFrame _PyEval_EvalFrame
#  define _PyPerf_THROW_UNDER(frame, throw, ...) throw(__VA_ARGS__)
#  define _PyPerf_LOOP_ENTRY()
#  define _PyPerf_LOOP_LABELS()
#  define _PyPerf_CALLED()
#  define _PyPerf_RETURNED()
#  define _PyPerf_CALLED_SHIM(shim)
#  define _PyPerf_OPCODE(op) _PyPerf_PIN_AT(op);
#  define _PyPerf_MARK(instruction)
#  define _PyPerf_MARK_LATE()
#  define _PyPerf_DEOPTIMISED()
#  define _PyPerf_BEFORE_BREAKER()
#  define _PyPerf_EXPECTED 0
#  define _PyPerf_SETTLE(...)
#  define _PyPerf_POLL()
#  define _PyPerf_POLL_UNLESS(condition) \
    if (!(condition)) {                  \
      DISPATCH();                        \
    }
#  define _PyPerf_RESUMED(op)
#  define _PyPerf_CHECKS_FIRST(op)
#  define _PyPerf_BREAKER_HANDLED()

#endif

#endif
