// Compiles the eval loop a second time, with marks. ceval.c includes this
// right after the first, so the two share its macros and static functions.

#if _PyPerf_HAS_MARKS && !defined(_PyPerf_WEAK_LOOP)

#  undef _PyPerf_IN_LINES_LOOP
#  define _PyPerf_IN_LINES_LOOP 1

static inline Py_ALWAYS_INLINE void
perf_decref(PyObject *object)
{
    Py_DECREF(object);
}

// Storing over an object, or dropping it, takes time only if that frees it.
#  pragma push_macro("Py_DECREF")
#  pragma push_macro("Py_XDECREF")
#  undef Py_DECREF
#  undef Py_XDECREF
#  define Py_DECREF(object)                                             \
    do {                                                                \
      PyObject *perf_dropped = _PyObject_CAST(object);                  \
      if (_PyPerf_DROPS(perf_opcode) && Py_REFCNT(perf_dropped) == 1) { \
        _PyPerf_MARK_LATE();                                            \
      }                                                                 \
      perf_decref(perf_dropped);                                        \
    } while (0)
#  define Py_XDECREF(object)                            \
    do {                                                \
      PyObject *perf_optional = _PyObject_CAST(object); \
      if (perf_optional != NULL) {                      \
        Py_DECREF(perf_optional);                       \
      }                                                 \
    } while (0)

// The Makefile cuts this out of ceval.c.
#  define _PyEval_EvalFrameDefault _PyPerf_LinesLoop
#  include "Python/perf_eval_loop.h"
#  undef _PyEval_EvalFrameDefault

#  pragma pop_macro("Py_DECREF")
#  pragma pop_macro("Py_XDECREF")

#endif
