// Reading another process, and what C's headers say about one, for Python.

#include "module.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "pycore_perf_arena.h"
#include "pycore_perf_remote.h"
#include "pycore_perf_space.h"

static PyObject *
read_memory(PyObject *module, PyObject *arguments)
{
    int pid;
    unsigned long long address;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(arguments, "iKn", &pid, &address, &size)) {
        return NULL;
    }
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, size);
    if (bytes == NULL) {
        return NULL;
    }
    struct iovec ours = {PyBytes_AS_STRING(bytes), (size_t)size};
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    struct iovec theirs = {(void *)(uintptr_t)address, (size_t)size};
    ssize_t count = process_vm_readv(pid, &ours, 1, &theirs, 1, 0);
    if (count < 0) {
        PyErr_SetFromErrno(PyExc_OSError);
        Py_DECREF(bytes);
        return NULL;
    }
    return _PyBytes_Resize(&bytes, count) < 0 ? NULL : bytes;
}

static PyObject *
allow_tracer(PyObject *module, PyObject *arguments)
{
    unsigned long pid;
    if (!PyArg_ParseTuple(arguments, "k", &pid)) {
        return NULL;
    }
    // It fails without Yama, where nothing needs allowing.
    (void)prctl(PR_SET_PTRACER, pid, 0, 0, 0);
    Py_RETURN_NONE;
}

PyMethodDef process_functions[] = {METHOD(read_memory, METH_VARARGS),
                                   METHOD(allow_tracer, METH_VARARGS),
                                   {0}};

typedef struct {
    const char *name;
    size_t first, second;
} Row;

// Makes a dict from each name to its two numbers, or to the first alone.
static int
add_table(PyObject *module, const char *name, const Row *rows, bool has_pairs)
{
    PyObject *table = PyDict_New();
    for (; table != NULL && rows->name != NULL; rows++) {
        PyObject *value =
            Py_BuildValue(has_pairs ? "(nn)" : "n", (Py_ssize_t)rows->first,
                          (Py_ssize_t)rows->second);
        if (value == NULL ||
            PyDict_SetItemString(table, rows->name, value) < 0) {
            Py_CLEAR(table);
        }
        Py_XDECREF(value);
    }
    int result = PyModule_AddObjectRef(module, name, table);
    Py_XDECREF(table);
    return result;
}

// clang-format off
#define FIELD(type, name, path) \
    {#name, offsetof(type, path), sizeof(((type *)0)->path)}
#define CONTROL(name) FIELD(_PyPerfRemote, name, name)
#define LAYOUT(name) FIELD(_PyPerfRemote, name, layout.name)
#define CALL(name) {#name, SYS_##name, 0}

static const Row control_fields[] = {
    CONTROL(request), CONTROL(answered), CONTROL(error), CONTROL(setting),
    CONTROL(main_fuel), CONTROL(interpreters), CONTROL(gil_holder),
    CONTROL(gil_locked), CONTROL(gil), CONTROL(gil_size),
    CONTROL(thread_names), CONTROL(thread_name_count),
    LAYOUT(interp_next), LAYOUT(interp_threads), LAYOUT(thread_next),
    LAYOUT(thread_tid), LAYOUT(thread_frame), LAYOUT(cframe_frame),
    LAYOUT(cframe_previous), LAYOUT(frame_previous), LAYOUT(frame_code),
    LAYOUT(frame_instruction), LAYOUT(frame_owner), LAYOUT(entry_owner),
    LAYOUT(code_qualname), LAYOUT(code_file), LAYOUT(code_first_line),
    LAYOUT(code_line_table), LAYOUT(code_instructions), LAYOUT(ascii_data),
    LAYOUT(compact_data), LAYOUT(bytes_data), {0}};

static const Row thread_name_fields[] = {
    FIELD(_PyPerfThreadName, tid, tid), FIELD(_PyPerfThreadName, name, name),
    {0}};

// The system calls in which a thread is likely to wait.
static const Row system_calls[] = {
    CALL(futex), CALL(flock), CALL(fcntl), CALL(semop), CALL(semtimedop),
    CALL(nanosleep), CALL(clock_nanosleep), CALL(wait4), CALL(waitid),
    CALL(clone), CALL(rt_sigtimedwait), CALL(rt_sigsuspend), CALL(read),
    CALL(readv), CALL(pread64), CALL(write), CALL(writev), CALL(pwrite64),
    CALL(recvfrom), CALL(recvmsg), CALL(recvmmsg), CALL(sendto), CALL(sendmsg),
    CALL(sendfile), CALL(splice), CALL(connect), CALL(accept), CALL(accept4),
    CALL(pselect6), CALL(ppoll), CALL(epoll_pwait), CALL(openat), CALL(close),
    CALL(fsync), CALL(fdatasync), CALL(msync), CALL(ioctl), CALL(getdents64),
    CALL(newfstatat), CALL(unlinkat), CALL(io_getevents), CALL(msgrcv),
    CALL(mq_timedreceive), CALL(restart_syscall),
#ifdef SYS_io_uring_enter
    CALL(io_uring_enter),
#endif
#ifdef SYS_epoll_pwait2
    CALL(epoll_pwait2),
#endif
#ifdef __x86_64__
    CALL(select), CALL(poll), CALL(epoll_wait), CALL(pause), CALL(open),
    CALL(vfork),
#endif
    {0}};

static const Row numbers[] = {
    {"CONTROL_SIZE", sizeof(_PyPerfRemote), 0},
    {"THREAD_NAME_SIZE", sizeof(_PyPerfThreadName), 0},
    {"WANT_FIRST_LINES", _PyPerf_FIRST_LINES, 0},
    {"WANT_LINES", _PyPerf_LINES, 0},
    {"WANT_DETAIL", _PyPerfRemote_DETAIL, 0},
    {"WANT_TASKS", _PyPerfRemote_TASKS, 0},
    {"COARSE_OFFSET", _PyPerf_FUNCTIONS, 0},
    {0}};
// clang-format on

int
add_process_constants(PyObject *module)
{
    for (const Row *row = numbers; row->name != NULL; row++) {
        if (PyModule_AddIntConstant(module, row->name, (long)row->first) < 0) {
            return -1;
        }
    }
    bool failed =
        add_table(module, "CONTROL_FIELDS", control_fields, true) < 0 ||
        add_table(module, "THREAD_NAME_FIELDS", thread_name_fields, true) <
            0 ||
        add_table(module, "SYSTEM_CALLS", system_calls, false) < 0 ||
        PyModule_AddStringConstant(module, "COOKIE", _PyPerfRemote_COOKIE) <
            0 ||
        PyModule_AddStringConstant(module, "LEDGER_PREFIX",
                                   _PyPerf_LEDGER_PREFIX) < 0;
    return failed ? -1 : 0;
}
