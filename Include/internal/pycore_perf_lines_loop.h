// Compiles the eval loop a second time, with marks. ceval.c includes this
// right after the first, so the two share its macros and static functions.

#if _PyPerf_HAS_MARKS && !defined(_PyPerf_WEAK_LOOP)

#  undef _PyPerf_IN_LINES_LOOP
#  define _PyPerf_IN_LINES_LOOP 1

#  undef _PyPerf_FREEING
#  define _PyPerf_FREEING()             \
    do {                                \
      if (_PyPerf_DROPS(perf_opcode)) { \
        _PyPerf_MARK_LATE();            \
      }                                 \
    } while (0)

// The Makefile cuts this out of ceval.c.
#  define _PyEval_EvalFrameDefault _PyPerf_LinesLoop
#  include "Python/perf_eval_loop.h"
#  undef _PyEval_EvalFrameDefault

#  undef _PyPerf_FREEING
#  define _PyPerf_FREEING()

#endif
