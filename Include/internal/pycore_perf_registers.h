// Keeps the eval loop's state in the same registers from one opcode to the
// next. It changes no behaviour. Included by pycore_perf.h only.
//
// With a frame pointer, x86_64 has five registers that outlast a call. Left to
// itself, Clang shares them out differently after any small change in the
// source or the training, and all Python code takes up to a tenth longer.

#ifndef Py_INTERNAL_PERF_REGISTERS_H
#define Py_INTERNAL_PERF_REGISTERS_H

#if defined(_PyPerf_TUNED_LOOP) && defined(__x86_64__)

#  define _PyPerf_PIN(variable, name)                                \
    do {                                                             \
      register __typeof__(variable) pinned __asm__(name) = variable; \
      __asm__ volatile("" : "+r"(pinned));                           \
      variable = pinned;                                             \
    } while (0)

// Before the jump to an opcode.
#  define _PyPerf_PIN_STATE()            \
    do {                                 \
      _PyPerf_PIN(frame, "rbx");         \
      _PyPerf_PIN(next_instr, "r12");    \
      _PyPerf_PIN(stack_pointer, "r14"); \
    } while (0)

// After its label. Restating `opcode` frees a register.
#  define _PyPerf_PIN_AT(op) \
    do {                     \
      opcode = (op);         \
      _PyPerf_PIN_STATE();   \
    } while (0)

#else
#  define _PyPerf_PIN_STATE()
#  define _PyPerf_PIN_AT(op)
#endif

#endif
