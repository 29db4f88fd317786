// Switches the eval loop's dispatch table between plain and marking labels,
// and has the slow paths of marking. pycore_perf_marks.h has the hot one.

#include "Python.h"

#include "pycore_perf.h"

#if _PyPerf_ENABLED

#  define OPCODES 256

static const _PyPerfTables *tables;
static void *plain[OPCODES];

// The first tick comes while the runtime starts, with one thread.
void
_PyPerfLines_Register(const _PyPerfTables *found)
{
    if (tables == NULL && found->current != NULL) {
        memcpy(plain, found->current, sizeof(plain));
        tables = found;
    }
}

// Other threads may be dispatching, and either label is right for them.
void
_PyPerfLines_Switch(bool on)
{
    for (int i = 0; tables != NULL && i < OPCODES; i++) {
        void *label = on ? tables->marked[i] : plain[i];
        if (tables->current[i] != label) {
            __atomic_store_n(&tables->current[i], label, __ATOMIC_RELAXED);
        }
    }
}

void
_PyPerfLines_Mark(_PyPerfSlot *slot, _PyInterpreterFrame *frame)
{
    if (!_PyPerf_IS_SHIM(frame)) {
        (*slot)->address = _PyPerf_Arena + _PyPerf_PlaceOf(frame);
    }
}

void *
_PyPerfLines_CatchUp(_PyPerfLoop *loop, _PyPerfSlot *slot,
                     _PyInterpreterFrame *frame, _Py_CODEUNIT *instruction,
                     int opcode)
{
    _PyPerfBlock_Refresh(loop, slot, frame);
    _PyPerfStub stub = _PyPerf_StubOf(frame);
    if (stub & _PyPerfStub_HAS_LINES) {
        _PyPerf_Mark(slot, stub, _PyPerf_FRAME_CODE(frame), instruction);
    }
    return plain[opcode];
}

#endif
