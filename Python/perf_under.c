// Runs C code under frame records that no eval loop keeps: for the generators
// that throw() passes through, and for the creators of an asyncio task.

#include "Python.h"

#include "pycore_perf.h"

#if _PyPerf_ENABLED

#  define HERE ((uintptr_t)__builtin_frame_address(0))

// More than one level of a throw() takes with its record.
#  define THROW_STEP 512

typedef struct {
    _PyPerfStep function;
    void *first, *second, *third;
    const _PyPerfStub *stubs;
} Call;

static __attribute__((noinline)) PyObject *
link_and_call(const Call *call, const _PyPerfStub *end)
{
    _PyPerfSlot *slot = _PyPerf_SLOT;
    _PyPerfRecord *top = *slot, *innermost = top;
    for (const _PyPerfStub *stub = call->stubs; stub != end; stub++) {
        _PyPerf_Fill(--innermost, *stub);
    }
    *slot = innermost == top ? NULL : innermost;
    PyObject *result = call->function(call->first, call->second, call->third);
    *slot = top;
    return result;
}

// Not inlined, to keep callers' frames small.
__attribute__((noinline)) PyObject *
_PyPerf_CallUnder(_PyPerfStep function, void *first, void *second, void *third,
                  const _PyPerfStub *stubs, size_t count)
{
    Call call = {function, first, second, third, stubs};
    return _PyPerf_Trampoline(&call, (void *)(stubs + count), 0,
                              count * sizeof(_PyPerfRecord),
                              (_PyPerfCallee)link_and_call);
}

// Whether throw() came to this frame's generator from another one.
static bool
is_delegate(_PyInterpreterFrame *frame)
{
    _PyInterpreterFrame *outer = frame->previous;
    return outer != NULL && outer->owner == FRAME_OWNED_BY_GENERATOR &&
           outer->stacktop > 0 &&
           outer->localsplus[outer->stacktop - 1] ==
               (PyObject *)_PyFrame_GetGenerator(frame);
}

// Outside the roomy range, one marker stands for the rest of a chain.
_PyPerfStub
_PyPerf_ThrowStub(PyThreadState *tstate, _PyInterpreterFrame *frame)
{
    if (_PyPerfStack_Room(HERE) > 0) {
        return _PyPerf_PlaceOf(frame);
    }
    size_t depth = _PyPerfStack_Depth(HERE);
    bool needs_marker =
        is_delegate(frame)
            ? depth > 0 && depth < THROW_STEP
            : _PyPerf_SpentAbove(tstate, NULL) != _PyPerf_OMITTING;
    return needs_marker ? _PyPerf_Markers.omitted : 0;
}

typedef struct {
    _PyPerfThrow throw;
    PyGenObject *generator;
    int close;
    PyObject *type, *value, *traceback;
} Throw;

static PyObject *
call_throw(void *argument, void *Py_UNUSED(second), void *Py_UNUSED(third))
{
    const Throw *t = argument;
    return t->throw(t->generator, t->close, t->type, t->value, t->traceback);
}

__attribute__((noinline)) PyObject *
_PyPerf_ThrowUnder(PyGenObject *generator, int close, PyObject *type,
                   PyObject *value, PyObject *traceback, _PyPerfStub stub,
                   _PyPerfThrow throw)
{
    Throw arguments = {throw, generator, close, type, value, traceback};
    return _PyPerf_CallUnder(call_throw, &arguments, NULL, NULL, &stub, 1);
}

#endif
