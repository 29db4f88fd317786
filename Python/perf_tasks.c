// Remembers where an asyncio task was created, and runs its steps under that.

#include "Python.h"

#include "pycore_perf.h"
#include "pycore_perf_tasks.h"
#include "pycore_pystate.h"

// Records above a task's own, markers included. The innermost are kept. With
// the task's frames and the event loop's, they fit in a kernel's call chain.
#define MAX_RECORDS 64
// How far up the creator's stack its coroutines are looked for.
#define MAX_FRAMES 256

struct _PyPerfParents {
    uint32_t count;
    _PyPerfStub stubs[]; // outermost first, and last the task marker
};

bool _PyPerf_TasksOn;

static bool
is_coroutine(_PyInterpreterFrame *frame)
{
    int kinds = CO_COROUTINE | CO_ITERABLE_COROUTINE | CO_ASYNC_GENERATOR;
    return frame->owner == FRAME_OWNED_BY_GENERATOR &&
           (_PyPerf_FRAME_CODE(frame)->co_flags & kinds);
}

_PyPerfParents *
_PyPerfParents_New(PyObject *coroutine, const _PyPerfParents *parents)
{
    PyThreadState *tstate = _PyThreadState_GET();
    if (!_PyPerf_Active(tstate->interp)) {
        return NULL;
    }
    _PyPerfStub stubs[MAX_RECORDS];
    size_t first = MAX_RECORDS;
    stubs[--first] = _PyPerf_Markers.task;
    // The loop's current task is the creator only if it runs in this thread.
    bool in_task = false;
    _PyInterpreterFrame *frame = _PyPerf_CURRENT_FRAME(tstate);
    for (int seen = 0; frame && !in_task && seen < MAX_FRAMES && first > 1;
         seen++, frame = frame->previous) {
        if (is_coroutine(frame)) {
            stubs[--first] = _PyPerf_PlaceOf(frame);
            in_task = (PyObject *)_PyFrame_GetGenerator(frame) == coroutine;
        }
    }
    if (first == MAX_RECORDS - 1) {
        return NULL;
    }
    size_t inherited = in_task && parents ? parents->count : 0;
    size_t taken = Py_MIN(inherited, first - 1);
    if (taken > 0) {
        first -= taken;
        memcpy(&stubs[first], &parents->stubs[inherited - taken],
               taken * sizeof(_PyPerfStub));
    }
    if (taken < inherited || (frame != NULL && !in_task)) {
        stubs[--first] = _PyPerf_Markers.omitted;
    }
    size_t size = (MAX_RECORDS - first) * sizeof(_PyPerfStub);
    _PyPerfParents *result = PyMem_Malloc(sizeof(*result) + size);
    if (result != NULL) {
        result->count = (uint32_t)(MAX_RECORDS - first);
        memcpy(result->stubs, &stubs[first], size);
    }
    return result;
}

typedef struct {
    PyObject *(*step)(void *, void *, void *);
    void *first, *second, *third;
} Step;

static PyObject *
call_step(void *argument)
{
    const Step *s = argument;
    return s->step(s->first, s->second, s->third);
}

PyObject *
_PyPerfParents_Step(const _PyPerfParents *parents, bool is_eager,
                    void (*step)(void), void *first, void *second, void *third)
{
    Step call = {(PyObject * (*)(void *, void *, void *)) step, first, second,
                 third};
#if _PyPerf_ENABLED
    size_t count = is_eager ? 1 : parents->count;
    if (_PyPerf_TasksOn && _PyPerf_Active(_PyInterpreterState_GET()) &&
        _PyPerfStack_Room((uintptr_t)&call) > count) {
        return _PyPerf_CallUnder(&parents->stubs[parents->count - count],
                                 count, call_step, &call);
    }
#endif
    return call_step(&call);
}
