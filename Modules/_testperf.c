// What the perf tests cannot do from Python or through ctypes.

#include "Python.h"

#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "pycore_perf_asm.h"

// The return addresses that a frame-pointer walker sees, innermost first. It
// keeps to the rules of the strictest kernel: each record lies higher than
// the last, and on this thread's stack.
__attribute__((no_sanitize_address)) static PyObject *
return_addresses(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    static _Thread_local uintptr_t top;
    pthread_attr_t attributes;
    if (top == 0 && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        void *bottom = NULL;
        size_t size = 0;
        pthread_attr_getstack(&attributes, &bottom, &size);
        pthread_attr_destroy(&attributes);
        top = (uintptr_t)bottom + size;
    }
    PyObject *list = PyList_New(0);
    const _PyPerfRecord *record = __builtin_frame_address(0);
    while (list != NULL && (uintptr_t)record <= top - sizeof(*record)) {
        PyObject *address = PyLong_FromSize_t(record->address);
        if (address == NULL || PyList_Append(list, address) < 0) {
            Py_CLEAR(list);
        }
        Py_XDECREF(address);
        if (record->previous <= record ||
            (uintptr_t)record->previous % sizeof(void *) != 0) {
            break;
        }
        record = record->previous;
    }
    return list;
}

static PyObject *
stack_pointer(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    return PyLong_FromVoidPtr(__builtin_frame_address(0));
}

static __attribute__((noinline)) PyObject *
call_below(PyObject *function, size_t bytes)
{
    volatile char padding[bytes];
    padding[0] = 0;
    PyObject *result = PyObject_CallNoArgs(function);
    (void)padding[0];
    return result;
}

// Calls a function 64 times, each time from 16 bytes higher on the stack.
static PyObject *
call_up_the_stack(PyObject *Py_UNUSED(module), PyObject *function)
{
    for (size_t step = 64; step > 0; step--) {
        PyObject *result = call_below(function, 16 * step);
        if (result == NULL) {
            return NULL;
        }
        Py_DECREF(result);
    }
    Py_RETURN_NONE;
}

static size_t frames_evaluated;

static PyObject *
counting_evaluator(PyThreadState *tstate, struct _PyInterpreterFrame *frame,
                   int throwflag)
{
    frames_evaluated++;
    return _PyEval_EvalFrameDefault(tstate, frame, throwflag);
}

static PyObject *
set_evaluator(PyObject *Py_UNUSED(module), PyObject *on)
{
    _PyInterpreterState_SetEvalFrameFunc(
        PyInterpreterState_Get(),
        on == Py_True ? counting_evaluator : _PyEval_EvalFrameDefault);
    Py_RETURN_NONE;
}

static PyObject *
evaluated(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    return PyLong_FromSize_t(frames_evaluated);
}

static rlim_t highest_limit;

static void *
watch_limit(void *Py_UNUSED(argument))
{
    for (struct rlimit limit; getrlimit(RLIMIT_NOFILE, &limit) == 0;) {
        if (limit.rlim_cur > highest_limit) {
            __atomic_store_n(&highest_limit, limit.rlim_cur, __ATOMIC_RELAXED);
        }
    }
    return NULL;
}

// Starts a thread that needs no GIL, and so sees what no Python thread can.
static PyObject *
watch_descriptor_limit(PyObject *Py_UNUSED(module),
                       PyObject *Py_UNUSED(ignored))
{
    pthread_t thread;
    errno = pthread_create(&thread, NULL, watch_limit, NULL);
    return errno ? PyErr_SetFromErrno(PyExc_OSError) : Py_NewRef(Py_None);
}

static PyObject *
highest_descriptor_limit(PyObject *Py_UNUSED(module),
                         PyObject *Py_UNUSED(ignored))
{
    return PyLong_FromSize_t(
        __atomic_load_n(&highest_limit, __ATOMIC_RELAXED));
}

static volatile sig_atomic_t forks;

static void
set_alarm(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 300}, NULL);
}

static void
fork_in_handler(int Py_UNUSED(number))
{
    int saved_errno = errno;
    pid_t child = fork();
    if (child == 0) {
        _exit(0);
    }
    waitpid(child, NULL, 0);
    forks++;
    set_alarm();
    errno = saved_errno;
}

// From now on a C signal handler forks, wherever the program happens to be.
static PyObject *
fork_on_alarms(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    struct sigaction action = {.sa_handler = fork_in_handler,
                               .sa_flags = SA_RESTART};
    sigaction(SIGALRM, &action, NULL);
    set_alarm();
    Py_RETURN_NONE;
}

static PyObject *
alarm_forks(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored))
{
    return PyLong_FromLong(forks);
}

static PyMethodDef methods[] = {
    {"return_addresses", return_addresses, METH_NOARGS, NULL},
    {"stack_pointer", stack_pointer, METH_NOARGS, NULL},
    {"call_up_the_stack", call_up_the_stack, METH_O, NULL},
    {"set_evaluator", set_evaluator, METH_O, NULL},
    {"evaluated", evaluated, METH_NOARGS, NULL},
    {"watch_descriptor_limit", watch_descriptor_limit, METH_NOARGS, NULL},
    {"highest_descriptor_limit", highest_descriptor_limit, METH_NOARGS, NULL},
    {"fork_on_alarms", fork_on_alarms, METH_NOARGS, NULL},
    {"alarm_forks", alarm_forks, METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef_Slot slots[] = {
#ifdef Py_mod_multiple_interpreters
    {Py_mod_multiple_interpreters, Py_MOD_PER_INTERPRETER_GIL_SUPPORTED},
#endif
#ifdef Py_mod_gil
    {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
    {0, NULL},
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "_testperf",
    .m_methods = methods,
    .m_slots = slots,
};

PyMODINIT_FUNC
PyInit__testperf(void)
{
    return PyModuleDef_Init(&definition);
}
