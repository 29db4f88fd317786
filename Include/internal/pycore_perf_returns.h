// Lets the eval loop clear and pop a frame without a call, which more than
// pays for the frame's record. Outside LTO the compiler cannot see that code,
// so it gets a private copy. ceval.c includes this before it defines its own
// part of the job. Only Clang's tuned build uses it.

#ifdef _PyPerf_TUNED_LOOP

#  define _PyPerf_INLINED __attribute__((always_inline)) void

#  if PY_MINOR_VERSION == 13
#    define _PyFrame_ClearLocals _PyPerf_ClearLocals
#    define _PyFrame_ClearExceptCode _PyPerf_ClearExceptCode
static _PyPerf_INLINED _PyFrame_ClearLocals(_PyInterpreterFrame *);
static _PyPerf_INLINED _PyFrame_ClearExceptCode(_PyInterpreterFrame *);
static _PyPerf_INLINED clear_thread_frame(PyThreadState *,
                                          _PyInterpreterFrame *);
_PyPerf_INLINED _PyEval_FrameClearAndPop(PyThreadState *,
                                         _PyInterpreterFrame *);
#  else
#    define _PyFrame_Clear _PyPerf_Clear
static _PyPerf_INLINED _PyFrame_Clear(_PyInterpreterFrame *);
static _PyPerf_INLINED _PyEvalFrameClearAndPop(PyThreadState *,
                                               _PyInterpreterFrame *);
#  endif
static __attribute__((noinline)) void take_ownership(PyFrameObject *,
                                                     _PyInterpreterFrame *);

// The Makefile cuts this out of frame.c.
#  include "Python/perf_frame_clear.h"

// Only the first frame of a chunk needs more than this.
static _PyPerf_INLINED
_PyPerf_PopFrame(PyThreadState *tstate, _PyInterpreterFrame *frame)
{
    if (_PyPerf_LIKELY((PyObject **)frame != tstate->datastack_chunk->data)) {
        tstate->datastack_top = (PyObject **)frame;
    }
    else {
        _PyThreadState_PopFrame(tstate, frame);
    }
}
#  define _PyThreadState_PopFrame _PyPerf_PopFrame

#endif
