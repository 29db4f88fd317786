// The slow path of marking. pycore_perf_marks.h has the hot ones.

#include "Python.h"

#include "pycore_perf.h"

#if _PyPerf_ENABLED

void
_PyPerfLines_Follow(_PyPerfMarks *marks, const _PyPerfLoop *loop,
                    _PyPerfSlot *slot, _PyInterpreterFrame *frame)
{
    marks->record = &marks->scratch;
    marks->distance = 0;
    // Neither a real frame record nor a shim's copy may be marked.
    if (*slot == loop->top || _PyPerf_IS_SHIM(frame)) {
        return;
    }
    _PyPerfStub stub = _PyPerf_StubOf(frame);
    (*slot)->address = stub & _PyPerfStub_HAS_LINES
                           ? _PyPerf_Aim(marks, *slot, frame, stub, false)
                           : _PyPerf_Arena + stub;
}

#endif
