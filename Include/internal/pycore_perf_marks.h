// The hooks that keep a frame record on the running line.
//
// Most opcodes get a second label, which stores the instruction's address in
// the stub into the current record (a mark) and falls through to the first.
// Switching lines on points the dispatch table at those labels, so without
// lines none of this runs. Included by pycore_perf.h only.

#ifndef Py_INTERNAL_PERF_MARKS_H
#define Py_INTERNAL_PERF_MARKS_H

#if _PyPerf_HAS_MARKS

// An entry of perf_marked_targets, which the Makefile derives from CPython's
// own table.
#  define _PyPerf_TARGET(op) \
    __builtin_choose_expr(_PyPerf_IS_UNMARKED(op), &&TARGET_##op, &&MARK_##op)

#  define _PyPerf_TABLES()                                    \
    static const _PyPerfTables perf_tables = {opcode_targets, \
                                              perf_marked_targets}

// Storing over an object, or dropping it, takes time only if that frees it.
#  define _PyPerf_WILL_FREE(object) ((object) && Py_REFCNT(object) == 1)

// At the start of a frame the record is on the right line already.
#  define _PyPerf_NEEDS_MARK(op)                                    \
    (_PyPerf_IS_RESUME(op) ? oparg & 3                              \
     : _PyPerf_IS_POP(op)  ? _PyPerf_WILL_FREE(stack_pointer[-1])   \
     : _PyPerf_IS_STORE(op)                                         \
         ? _PyPerf_WILL_FREE(frame->localsplus[_PyPerf_STORED(op)]) \
         : 1)

// Before TARGET_op. A loop or a function that has yet to catch up with a
// switch takes the slow path.
#  define _PyPerf_MARKED(label, op)                                   \
  label:                                                              \
    __attribute__((unused));                                          \
    if (!_PyPerf_IS_UNMARKED(op) && _PyPerf_NEEDS_MARK(op)) {         \
      PyCodeObject *perf_code = _PyPerf_FRAME_CODE(frame);            \
      uintptr_t perf_stub = perf_code->_co_perf_stub;                 \
      if (_PyPerf_LIKELY((uint8_t)perf_stub & perf.marking)) {        \
        _PyPerf_Mark(_PyPerf_SLOT, perf_stub, perf_code, next_instr); \
      }                                                               \
      else if (perf.recording &&                                      \
               !(perf_stub & perf.recording & _PyPerf_LINES)) {       \
        opcode = (op);                                                \
        goto perf_catch_up;                                           \
      }                                                               \
    }

// CPython writes the label of its tracing opcode without TARGET().
#  define _PyPerf_MARK_LABELS() \
    _PyPerf_TRACING_LABEL();    \
  perf_catch_up:                \
    goto *_PyPerfLines_CatchUp(&perf, _PyPerf_SLOT, frame, next_instr, opcode);

// Where an unmarked instruction turns out to have real work to do.
#  define _PyPerf_MARK_LATE()                   \
    do {                                        \
      if (_PyPerf_UNLIKELY(perf.marking)) {     \
        _PyPerfLines_Mark(_PyPerf_SLOT, frame); \
      }                                         \
    } while (0)

#  define _PyPerf_DEOPTIMISED()               \
    do {                                      \
      if (_PyPerf_IS_UNMARKED(perf_opcode)) { \
        _PyPerf_MARK_LATE();                  \
      }                                       \
    } while (0)

#else

#  define _PyPerf_TABLES() static const _PyPerfTables perf_tables = {0}
#  define _PyPerf_MARKED(label, op)
#  define _PyPerf_MARK_LABELS()
#  define _PyPerf_MARK_LATE()
#  define _PyPerf_DEOPTIMISED()

#endif

#endif
