// The hooks in _asyncio, which show a task under the frames that created it.

#ifndef Py_INTERNAL_PERF_TASKS_H
#define Py_INTERNAL_PERF_TASKS_H

#include <stdbool.h>

#include "pycore_dict.h"

// Stubs, and nothing that keeps a frame or an object alive.
typedef struct _PyPerfParents _PyPerfParents;

// A field of each task. Either pointer may be NULL.
typedef struct {
    _PyPerfParents *parents;
    // Those of the last task that this one created. Siblings share them.
    _PyPerfParents *of_last_child;
} _PyPerfTask;

PyAPI_DATA(bool) _PyPerf_TasksOn;

// For a task that this thread is creating. The other arguments are those of
// the loop's current task, or NULL.
PyAPI_FUNC(void) _PyPerfTask_Init(_PyPerfTask *task, _PyPerfTask *creator,
                                  PyObject *coroutine);
PyAPI_FUNC(void) _PyPerfTask_Clear(_PyPerfTask *task);

typedef PyObject *(*_PyPerfStep)(void *, void *, void *);

// Returns step(first, second, third), run under records for the parents. An
// eager task's first step runs on top of its creator, and needs only a marker.
PyAPI_FUNC(PyObject *)
    _PyPerfParents_Step(_PyPerfStep step, void *first, void *second,
                        void *third, const _PyPerfParents *parents,
                        bool is_eager);

#define _PyPerf_TASK_CLEARED(task)                            \
  do {                                                        \
    if ((task)->perf.parents || (task)->perf.of_last_child) { \
      _PyPerfTask_Clear(&(task)->perf);                       \
    }                                                         \
  } while (0)

// Most loops hash by address, which needs no call through their type.
static inline PyObject *
_PyPerfTask_Running(PyObject *running, PyObject *loop)
{
    return Py_TYPE(loop)->tp_hash == PyBaseObject_Type.tp_hash
               ? _PyDict_GetItem_KnownHash(running, loop,
                                           _Py_HashPointer(loop))
               : PyDict_GetItem(running, loop);
}

// `running` maps each event loop to its current task, which may be of another
// implementation. `is_task` tells whether `found` is a TaskObj.
#define _PyPerf_TASK_CREATED(task, running, is_task)                       \
  do {                                                                     \
    if (_PyPerf_TasksOn) {                                                 \
      PyObject *found = _PyPerfTask_Running((running), (task)->task_loop); \
      TaskObj *creator = found && (is_task) ? (TaskObj *)found : NULL;     \
      _PyPerf_TASK_CLEARED(task);                                          \
      _PyPerfTask_Init(&(task)->perf, creator ? &creator->perf : NULL,     \
                       creator ? creator->task_coro : NULL);               \
    }                                                                      \
  } while (0)

// In place of step(...), which has two or three arguments.
#define _PyPerf_TASK_STEP(is_eager, step, ...)                       \
  (task->perf.parents == NULL                                        \
       ? step(__VA_ARGS__)                                           \
       : _PyPerfParents_Step((_PyPerfStep)(void (*)(void))step,      \
                             _PyPerf_THREE(__VA_ARGS__, NULL, NULL), \
                             task->perf.parents, is_eager))
#define _PyPerf_THREE(first, second, third, ...) first, second, third

#endif
