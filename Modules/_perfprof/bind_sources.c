// Rings and Queue, the two sources of records, for Python.

#include "module.h"

#include "rings.h"
#include "snapshot.h"

typedef struct {
    PyObject_HEAD
    Rings rings;
} RingsObject;

static PyObject *
none_or_errno(int result)
{
    return result < 0 ? PyErr_SetFromErrno(PyExc_OSError) : Py_NewRef(Py_None);
}

static PyObject *
new_rings(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    Py_buffer cpus;
    Py_ssize_t size;
    unsigned long long period;
    unsigned int stack_size;
    int with_kernel;
    if (!PyArg_ParseTuple(arguments, "y*nKIp", &cpus, &size, &period,
                          &stack_size, &with_kernel)) {
        return NULL;
    }
    RingsObject *self = (RingsObject *)type->tp_alloc(type, 0);
    if (self != NULL &&
        rings_open(&self->rings, (Sampling){period, stack_size, with_kernel},
                   cpus.buf, (size_t)cpus.len / sizeof(int),
                   (size_t)size) < 0) {
        PyErr_SetFromErrno(PyExc_OSError);
        Py_CLEAR(self);
    }
    PyBuffer_Release(&cpus);
    return (PyObject *)self;
}

static void
free_rings(RingsObject *self)
{
    rings_close(&self->rings);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *
descriptors(RingsObject *self, PyObject *ignored)
{
    PyObject *list = PyList_New((Py_ssize_t)self->rings.ring_count);
    for (size_t i = 0; list != NULL && i < self->rings.ring_count; i++) {
        PyObject *number = PyLong_FromLong(rings_descriptor(&self->rings, i));
        if (number == NULL ||
            PyList_SetItem(list, (Py_ssize_t)i, number) < 0) {
            Py_CLEAR(list);
        }
    }
    return list;
}

// A converter for "O&". An ID of -1 would sample every process on the machine.
static int
to_tid(PyObject *object, pid_t *tid)
{
    if (!PyArg_Parse(object, "i", tid)) {
        return 0;
    }
    if (*tid <= 0) {
        PyErr_Format(PyExc_ValueError, "%d is not a thread's ID", *tid);
    }
    return *tid > 0;
}

static PyObject *
attach(RingsObject *self, PyObject *arguments)
{
    pid_t tid;
    int from_exec;
    if (!PyArg_ParseTuple(arguments, "O&p", to_tid, &tid, &from_exec)) {
        return NULL;
    }
    return none_or_errno(rings_attach(&self->rings, tid, from_exec));
}

static PyObject *
snapshot(RingsObject *self, PyObject *arguments)
{
    PyObject *unwinder;
    pid_t tid;
    Sampling sampling = self->rings.sampling;
    if (!PyArg_ParseTuple(arguments, "O!O&K", &UnwinderType, &unwinder, to_tid,
                          &tid, &sampling.period)) {
        return NULL;
    }
    SnapshotResult result =
        snapshot_take(tid, sampling, unwinder_handle, unwinder);
    if (result == SNAPSHOT_NO_EVENT) {
        return PyErr_SetFromErrno(PyExc_OSError);
    }
    return result == SNAPSHOT_REFUSED
               ? NULL
               : PyBool_FromLong(result == SNAPSHOT_DUE);
}

static PyObject *
set_period(RingsObject *self, PyObject *arguments)
{
    unsigned long long period;
    if (!PyArg_ParseTuple(arguments, "K", &period)) {
        return NULL;
    }
    rings_set_period(&self->rings, period);
    Py_RETURN_NONE;
}

static PyObject *
event_count(RingsObject *self, PyObject *ignored)
{
    return PyLong_FromSize_t(self->rings.event_count);
}

static PyObject *
detach(RingsObject *self, PyObject *arguments)
{
    Py_ssize_t first, end;
    pid_t tid = 0;
    if (!PyArg_ParseTuple(arguments, "nn|i", &first, &end, &tid)) {
        return NULL;
    }
    rings_detach(&self->rings, (size_t)first, (size_t)end, tid);
    Py_RETURN_NONE;
}

static PyObject *
drain(RingsObject *self, PyObject *arguments)
{
    PyObject *unwinder;
    unsigned long long until;
    if (!PyArg_ParseTuple(arguments, "O!K", &UnwinderType, &unwinder,
                          &until) ||
        !rings_drain(&self->rings, until, unwinder_handle, unwinder)) {
        return NULL;
    }
    Py_RETURN_NONE;
}

static PyObject *
stop(RingsObject *self, PyObject *ignored)
{
    rings_close(&self->rings);
    Py_RETURN_NONE;
}

PyTypeObject RingsType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "_perfprof.Rings",
    .tp_basicsize = sizeof(RingsObject),
    .tp_new = new_rings,
    .tp_dealloc = (destructor)free_rings,
    .tp_methods = (PyMethodDef[]){METHOD(descriptors, METH_NOARGS),
                                  METHOD(attach, METH_VARARGS),
                                  METHOD(snapshot, METH_VARARGS),
                                  METHOD(set_period, METH_VARARGS),
                                  METHOD(event_count, METH_NOARGS),
                                  METHOD(detach, METH_VARARGS),
                                  METHOD(drain, METH_VARARGS),
                                  METHOD(stop, METH_NOARGS),
                                  {0}},
};

typedef struct {
    PyObject_HEAD
    Formats formats;
    Queue queue;
} QueueObject;

static void
free_queue(QueueObject *self)
{
    hashmap_clear(&self->formats.by_id);
    queue_clear(&self->queue);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *
add_event(QueueObject *self, PyObject *arguments)
{
    Py_buffer attribute, ids;
    int is_shown;
    if (!PyArg_ParseTuple(arguments, "y*y*p", &attribute, &ids, &is_shown)) {
        return NULL;
    }
    bool ok = formats_add(&self->formats,
                          format_from(bytes_of(&attribute), is_shown),
                          bytes_of(&ids));
    PyBuffer_Release(&attribute);
    PyBuffer_Release(&ids);
    return ok ? Py_NewRef(Py_None) : PyErr_NoMemory();
}

static PyObject *
feed(QueueObject *self, PyObject *argument)
{
    Py_buffer data;
    if (PyObject_GetBuffer(argument, &data, PyBUF_SIMPLE) < 0) {
        return NULL;
    }
    size_t taken;
    FeedResult result =
        queue_feed(&self->queue, &self->formats, bytes_of(&data), &taken);
    PyBuffer_Release(&data);
    if (result == FEED_DAMAGED) {
        PyErr_SetString(PyExc_ValueError, "a record makes no sense");
        return NULL;
    }
    return result == FEED_NO_MEMORY
               ? PyErr_NoMemory()
               : Py_BuildValue("(nK)", (Py_ssize_t)taken,
                               (unsigned long long)self->queue.latest);
}

static PyObject *
release(QueueObject *self, PyObject *arguments)
{
    PyObject *unwinder;
    unsigned long long until;
    if (!PyArg_ParseTuple(arguments, "O!K", &UnwinderType, &unwinder,
                          &until) ||
        !queue_release(&self->queue, until, unwinder_handle, unwinder)) {
        return NULL;
    }
    Py_RETURN_NONE;
}

PyTypeObject QueueType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "_perfprof.Queue",
    .tp_basicsize = sizeof(QueueObject),
    .tp_new = PyType_GenericNew,
    .tp_dealloc = (destructor)free_queue,
    .tp_methods = (PyMethodDef[]){METHOD(add_event, METH_VARARGS),
                                  METHOD(feed, METH_O),
                                  METHOD(release, METH_VARARGS),
                                  {0}},
};
