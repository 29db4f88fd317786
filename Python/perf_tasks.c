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
    uint32_t owners;
    uint16_t count;
    uint16_t own;        // how many of the last stubs are not inherited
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

// Without a GIL, siblings may end in different threads.
static uint32_t
add_owners(_PyPerfParents *parents, int32_t count)
{
#ifdef Py_GIL_DISABLED
    return __atomic_add_fetch(&parents->owners, count, __ATOMIC_ACQ_REL);
#else
    return parents->owners += count;
#endif
}

static void
release(_PyPerfParents *parents)
{
    if (parents != NULL && add_owners(parents, -1) == 0) {
        PyMem_Free(parents);
    }
}

static bool
has_own_stubs(const _PyPerfParents *parents, const _PyPerfStub *stubs,
              size_t count)
{
    // A call of memcmp() would take longer than these few turns.
    bool is_same = parents != NULL && parents->own == count;
    for (size_t i = 0; is_same && i < count; i++) {
        is_same = parents->stubs[parents->count - count + i] == stubs[i];
    }
    return is_same;
}

// The stubs from `first` on, under as many inherited ones as there is room
// for. `is_whole` says that the walk up the creator's frames came to an end.
static _PyPerfParents *
new_parents(_PyPerfStub stubs[MAX_RECORDS], size_t first,
            const _PyPerfParents *inherited, bool is_whole)
{
    size_t own = MAX_RECORDS - first;
    size_t offered = inherited ? inherited->count : 0;
    size_t taken = Py_MIN(offered, first - 1);
    if (taken > 0) {
        first -= taken;
        memcpy(&stubs[first], &inherited->stubs[offered - taken],
               taken * sizeof(_PyPerfStub));
    }
    if (taken < offered || !is_whole) {
        stubs[--first] = _PyPerf_Markers.omitted;
    }
    size_t size = (MAX_RECORDS - first) * sizeof(_PyPerfStub);
    _PyPerfParents *result = PyMem_Malloc(sizeof(*result) + size);
    if (result != NULL) {
        result->owners = 1;
        result->count = (uint16_t)(MAX_RECORDS - first);
        result->own = (uint16_t)own;
        memcpy(result->stubs, &stubs[first], size);
    }
    return result;
}

void
_PyPerfTask_Init(_PyPerfTask *task, _PyPerfTask *creator, PyObject *coroutine)
{
    PyThreadState *tstate = _PyThreadState_GET();
    if (!_PyPerf_Active(tstate->interp)) {
        return;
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
        return;
    }
    if (!in_task) {
        task->parents = new_parents(stubs, first, NULL, frame == NULL);
        return;
    }
    _PyPerfParents **last = &creator->of_last_child;
    if (!has_own_stubs(*last, &stubs[first], MAX_RECORDS - first)) {
        release(*last);
        *last = new_parents(stubs, first, creator->parents, true);
    }
    if (*last != NULL) {
        add_owners(*last, 1);
        task->parents = *last;
    }
}

void
_PyPerfTask_Clear(_PyPerfTask *task)
{
    release(task->parents);
    release(task->of_last_child);
    *task = (_PyPerfTask){0};
}

PyObject *
_PyPerfParents_Step(_PyPerfStep step, void *first, void *second, void *third,
                    const _PyPerfParents *parents, bool is_eager)
{
#if _PyPerf_ENABLED
    size_t count = is_eager ? 1 : parents->count;
    if (_PyPerf_TasksOn && _PyPerf_Active(_PyInterpreterState_GET()) &&
        _PyPerfStack_Room((uintptr_t)_PyPerf_SLOT) > count) {
        return _PyPerf_CallUnder(step, first, second, third,
                                 &parents->stubs[parents->count - count],
                                 count);
    }
#endif
    return step(first, second, third);
}
