// The Unwinder takes records in order of time, and tells its listener what
// they mean. Samples and context switches, which are many, are digested here;
// what happens once for each address, stack or process is left to the
// listener.

#include "module.h"

#include <sys/mman.h>

#include "spaces.h"
#include "stacks.h"
#include "threads.h"
#include "walk.h"

// Offsets in the body of a record.
#define TASK_SIZE 24
#define TASK_TID 8
#define MMAP_PATH 32
#define MMAP2_PATH 64

#define UNLIMITED_TIME UINT64_MAX

// Something that is mapped: remembers what is at each position in it.
typedef struct {
    PyObject_HEAD
    PyObject *describe;
    HashMap codes;
} ModuleObject;

typedef struct {
    Space space;
    PyObject *modules; // a set, which keeps those in `space` alive
} Process;

typedef struct {
    PyObject_HEAD
    PyObject *listener;
    PyObject *on_sample; // its most frequent callback
    HashMap processes;
    HashMap threads;
    HashMap kernel_frames;
    Stacks stacks;
    uint64_t start, end; // of the recording
    bool counts_time;    // the records include context switches
    // While a sample is walked.
    const Record *sample;
    bool is_live;
    bool failed; // a callback has raised
    PyObject *splice;
    Walk walk;
} Unwinder;

static PyObject *
new_module(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    PyObject *describe;
    if (!PyArg_ParseTuple(arguments, "O", &describe)) {
        return NULL;
    }
    ModuleObject *self = (ModuleObject *)type->tp_alloc(type, 0);
    if (self != NULL) {
        self->describe = Py_NewRef(describe);
        self->codes.value_size = sizeof(Code) + (8 - sizeof(Code) % 8) % 8;
    }
    return (PyObject *)self;
}

static void
free_module(ModuleObject *self)
{
    hashmap_clear(&self->codes);
    Py_XDECREF(self->describe);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *
forget(ModuleObject *self, PyObject *ignored)
{
    hashmap_clear(&self->codes);
    Py_RETURN_NONE;
}

PyTypeObject ModuleType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "_perfprof.Module",
    .tp_basicsize = sizeof(ModuleObject),
    .tp_new = new_module,
    .tp_dealloc = (destructor)free_module,
    .tp_methods = (PyMethodDef[]){METHOD(forget, METH_NOARGS), {0}},
};

// Drops a callback's result. False if it raised.
static bool
succeeded(PyObject *result)
{
    Py_XDECREF(result);
    return result != NULL;
}

#define TELL(self, method, ...) \
  succeeded(PyObject_CallMethod((self)->listener, method, __VA_ARGS__))

static bool
describe(ModuleObject *module, uint32_t pid, uint64_t position, Code *code)
{
    PyObject *answer = PyObject_CallFunction(module->describe, "IK", pid,
                                             (unsigned long long)position);
    PyObject *binary;
    *code = (Code){0};
    bool ok = answer != NULL && PyArg_ParseTuple(answer, "IIO", &code->frame,
                                                 &code->flags, &binary);
    uint64_t address;
    if (ok && Py_IS_TYPE(binary, &BinaryType)) {
        const Binary *file = &((BinaryObject *)binary)->binary;
        if (binary_address(file, position, &address)) {
            code->rule = binary_rule(file, address);
        }
    }
    Py_XDECREF(answer);
    Code *slot = ok ? hashmap_insert(&module->codes, position) : NULL;
    if (slot != NULL) {
        *slot = *code;
    }
    return ok;
}

static bool
find_code(void *context, uint64_t address, Code *code)
{
    Unwinder *self = context;
    const Process *process = hashmap_find(&self->processes, self->sample->pid);
    const Mapping *mapping =
        process ? space_find(&process->space, address) : NULL;
    if (mapping == NULL || self->failed) {
        return false;
    }
    ModuleObject *module = mapping->module;
    uint64_t position = address - mapping->start + mapping->offset;
    const Code *known = hashmap_find(&module->codes, position);
    if (known != NULL) {
        *code = *known;
        return true;
    }
    self->failed = !describe(module, self->sample->pid, position, code);
    return !self->failed;
}

static uint32_t
kernel_frame(void *context, uint64_t address)
{
    Unwinder *self = context;
    uint64_t *frame = hashmap_insert(&self->kernel_frames, address);
    if (frame != NULL && *frame == 0 && !self->failed) {
        PyObject *answer = PyObject_CallMethod(
            self->listener, "kernel_frame", "K", (unsigned long long)address);
        *frame = answer ? PyLong_AsUnsignedLong(answer) : 0;
        self->failed = PyErr_Occurred() != NULL;
        Py_XDECREF(answer);
    }
    return frame ? (uint32_t)*frame : FRAME_SKIPPED;
}

static bool
find_splice(void *context, Loop loop, Splice *splice)
{
    Unwinder *self = context;
    if (self->failed) {
        return false;
    }
    Py_XSETREF(self->splice,
               PyObject_CallMethod(
                   self->listener, "loop_frames", "IIKKi", self->sample->pid,
                   self->sample->tid, (unsigned long long)loop.low,
                   (unsigned long long)loop.high, self->is_live));
    if (self->splice == Py_None) {
        return false;
    }
    const char *frames;
    Py_ssize_t size;
    unsigned long long witness;
    int is_outermost;
    self->failed =
        !self->splice || !PyArg_ParseTuple(self->splice, "y#Kp", &frames,
                                           &size, &witness, &is_outermost);
    if (!self->failed) {
        *splice =
            (Splice){(const uint32_t *)(const void *)frames,
                     (size_t)size / sizeof(uint32_t), witness, is_outermost};
    }
    return !self->failed;
}

static PyObject *
outermost_first(const Walk *walk)
{
    PyObject *tuple = PyTuple_New((Py_ssize_t)walk->count);
    for (size_t i = 0; tuple != NULL && i < walk->count; i++) {
        PyObject *frame = PyLong_FromSize_t(walk->frames[walk->count - 1 - i]);
        if (frame == NULL ||
            PyTuple_SetItem(tuple, (Py_ssize_t)i, frame) < 0) {
            Py_CLEAR(tuple);
        }
    }
    return tuple;
}

// Returns the stack's number, or -1 with an exception set.
static int64_t
unwind(Unwinder *self, const Record *sample, bool is_live)
{
    Resolver resolver = {self, find_code, kernel_frame, find_splice};
    self->sample = sample;
    self->is_live = is_live;
    self->failed = false;
    walk_sample(sample, &resolver, &self->walk);
    if (self->failed) {
        return -1;
    }
    bool is_new;
    int64_t number = stacks_number(&self->stacks, self->walk.frames,
                                   self->walk.count, &is_new);
    if (number < 0) {
        PyErr_NoMemory();
    }
    else if (is_new &&
             !TELL(self, "on_stack", "(N)", outermost_first(&self->walk))) {
        return -1;
    }
    return number;
}

static uint64_t
clamped(const Unwinder *self, uint64_t time)
{
    return Py_MIN(Py_MAX(time, self->start), self->end);
}

// NULL, with an exception set, if memory has run out.
static Thread *
thread_for(Unwinder *self, uint32_t pid, uint32_t tid, uint64_t time)
{
    Thread *thread = hashmap_insert(&self->threads, tid);
    if (thread == NULL) {
        PyErr_NoMemory();
    }
    else if (thread->pid == 0) {
        *thread = (Thread){.pid = pid, .since = clamped(self, time)};
    }
    return thread;
}

static bool
report_wait(Unwinder *self, uint32_t tid, Wait wait)
{
    return wait.sight == 0 ||
           TELL(self, "on_wait", "IKKK", tid, (unsigned long long)wait.sight,
                (unsigned long long)wait.start, (unsigned long long)wait.end);
}

static bool
switch_thread(Unwinder *self, uint32_t pid, uint32_t tid, ThreadState state,
              uint64_t time)
{
    Thread *thread = thread_for(self, pid, tid, time);
    return thread != NULL &&
           report_wait(self, tid,
                       thread_switch(thread, state, clamped(self, time)));
}

static bool
report_totals(Unwinder *self, uint32_t tid, Thread *thread)
{
    Thread totals = *thread;
    thread->running = thread->preempted = thread->blocked = thread->turns = 0;
    return TELL(self, "on_totals", "IIKKKK", totals.pid, tid,
                (unsigned long long)totals.running,
                (unsigned long long)totals.preempted,
                (unsigned long long)totals.blocked,
                (unsigned long long)totals.turns);
}

static bool
handle_sample(Unwinder *self, const Record *record)
{
    if (record->time < self->start || record->time > self->end) {
        return true;
    }
    if (!record->is_shown) {
        return TELL(self, "on_other_sample", NULL);
    }
    Thread *thread = hashmap_find(&self->threads, record->tid);
    if (thread != NULL) {
        if (thread->state != THREAD_UNKNOWN &&
            thread->state != THREAD_RUNNING) {
            thread->since = record->time; // a record was lost
        }
        thread->state = THREAD_RUNNING;
    }
    if (!hashmap_find(&self->processes, record->pid) &&
        !TELL(self, "on_unknown_process", "I", record->pid)) {
        return false;
    }
    int64_t stack = unwind(self, record, false);
    uint64_t end = record->registers.sp + record->stack.size;
    return stack >= 0 &&
           (!self->walk.hit_hole ||
            TELL(self, "on_short_copy", "IK", record->pid,
                 (unsigned long long)end)) &&
           succeeded(PyObject_CallFunction(
               self->on_sample, "LIIKK", (long long)stack, record->pid,
               record->tid, (unsigned long long)record->time,
               (unsigned long long)record->period));
}

static bool
close_account(Unwinder *self, uint32_t tid, uint64_t time)
{
    Thread *thread = hashmap_find(&self->threads, tid);
    if (thread == NULL) {
        return true;
    }
    Thread last = *thread;
    hashmap_remove(&self->threads, tid);
    Wait wait = thread_settle(&last, clamped(self, time));
    return report_wait(self, tid, wait) && report_totals(self, tid, &last);
}

static bool
handle_task(Unwinder *self, const Record *record)
{
    uint32_t pid = load32(record->body.data);
    uint32_t tid = load32(record->body.data + TASK_TID);
    if (record->type == PERF_RECORD_EXIT) {
        return close_account(self, tid, record->time);
    }
    // /proc may have shown the thread before this record was read.
    const Thread *early = hashmap_find(&self->threads, tid);
    if (early != NULL && early->state == THREAD_UNKNOWN) {
        hashmap_remove(&self->threads, tid);
    }
    return switch_thread(self, pid, tid, THREAD_PREEMPTED, record->time);
}

// Of the mappings of data, only a process's own perf map says anything.
static bool
is_plain_data(const Record *record)
{
    size_t path = record->type == PERF_RECORD_MMAP ? MMAP_PATH : MMAP2_PATH;
    return (record->misc & PERF_RECORD_MISC_MMAP_DATA) &&
           (record->body.size < path ||
            !memmem(record->body.data + path, record->body.size - path,
                    "/tmp/perf-", strlen("/tmp/perf-")));
}

bool
unwinder_handle(void *unwinder, const Record *record)
{
    Unwinder *self = unwinder;
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        return handle_sample(self, record);
    case PERF_RECORD_SWITCH: {
        ThreadState state =
            !(record->misc & PERF_RECORD_MISC_SWITCH_OUT) ? THREAD_RUNNING
            : record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT
                ? THREAD_PREEMPTED
                : THREAD_BLOCKED;
        // A thread can still switch after the record of its exit.
        return !hashmap_find(&self->threads, record->tid) ||
               switch_thread(self, record->pid, record->tid, state,
                             record->time);
    }
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        if (is_plain_data(record)) {
            return true;
        }
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        if (self->counts_time && record->body.size >= TASK_SIZE &&
            !handle_task(self, record)) {
            return false;
        }
        break;
    default:
        break;
    }
    return TELL(self, "on_record", "IHKy#", record->type, record->misc,
                (unsigned long long)record->time, record->body.data,
                (Py_ssize_t)record->body.size);
}

static PyObject *
new_unwinder(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    PyObject *listener;
    int counts_time;
    if (!PyArg_ParseTuple(arguments, "Op", &listener, &counts_time)) {
        return NULL;
    }
    Unwinder *self = (Unwinder *)type->tp_alloc(type, 0);
    if (self == NULL) {
        return NULL;
    }
    self->listener = Py_NewRef(listener);
    self->counts_time = counts_time;
    self->end = UNLIMITED_TIME;
    self->processes.value_size = sizeof(Process);
    self->threads.value_size = sizeof(Thread);
    self->kernel_frames.value_size = sizeof(uint64_t);
    self->on_sample = PyObject_GetAttrString(listener, "on_sample");
    if (self->on_sample == NULL) {
        Py_CLEAR(self);
    }
    return (PyObject *)self;
}

static int
visit_unwinder(Unwinder *self, visitproc visit, void *arg)
{
    Py_VISIT(self->listener);
    Py_VISIT(self->on_sample);
    return 0;
}

static void
clear_process(Process *process)
{
    space_clear(&process->space);
    Py_CLEAR(process->modules);
}

static void
free_unwinder(Unwinder *self)
{
    PyObject_GC_UnTrack(self);
    uint64_t pid;
    size_t at = 0;
    for (Process *process;
         (process = hashmap_next(&self->processes, &at, &pid));) {
        clear_process(process);
    }
    hashmap_clear(&self->processes);
    hashmap_clear(&self->threads);
    hashmap_clear(&self->kernel_frames);
    hashmap_clear(&self->stacks.numbers);
    Py_XDECREF(self->splice);
    Py_XDECREF(self->on_sample);
    Py_XDECREF(self->listener);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *
none_if(bool ok)
{
    return ok ? Py_NewRef(Py_None) : NULL;
}

static Process *
process_for(Unwinder *self, uint32_t pid)
{
    Process *process = hashmap_insert(&self->processes, pid);
    if (process == NULL) {
        PyErr_NoMemory();
        return NULL;
    }
    if (process->modules == NULL) {
        process->modules = PySet_New(NULL);
    }
    return process->modules ? process : NULL;
}

static PyObject *
add_process(Unwinder *self, PyObject *arguments)
{
    unsigned int pid;
    return none_if(PyArg_ParseTuple(arguments, "I", &pid) &&
                   process_for(self, pid));
}

static PyObject *
add_mapping(Unwinder *self, PyObject *arguments)
{
    unsigned int pid;
    unsigned long long start, end, offset;
    PyObject *module;
    if (!PyArg_ParseTuple(arguments, "IKKKO!", &pid, &start, &end, &offset,
                          &ModuleType, &module)) {
        return NULL;
    }
    Process *process = process_for(self, pid);
    if (process == NULL || PySet_Add(process->modules, module) < 0) {
        return NULL;
    }
    return space_map(&process->space, (Mapping){start, end, offset, module})
               ? Py_NewRef(Py_None)
               : PyErr_NoMemory();
}

static PyObject *
remove_process(Unwinder *self, PyObject *arguments)
{
    unsigned int pid;
    if (!PyArg_ParseTuple(arguments, "I", &pid)) {
        return NULL;
    }
    Process *found = hashmap_find(&self->processes, pid);
    if (found != NULL) {
        Process process = *found;
        hashmap_remove(&self->processes, pid);
        clear_process(&process);
    }
    Py_RETURN_NONE;
}

static PyObject *
add_thread(Unwinder *self, PyObject *arguments)
{
    unsigned int pid, tid;
    unsigned long long time;
    return none_if(PyArg_ParseTuple(arguments, "IIK", &pid, &tid, &time) &&
                   thread_for(self, pid, tid, time));
}

static PyObject *
end_thread(Unwinder *self, PyObject *arguments)
{
    unsigned int tid;
    unsigned long long time;
    return none_if(PyArg_ParseTuple(arguments, "IK", &tid, &time) &&
                   close_account(self, tid, time));
}

static PyObject *
set_window(Unwinder *self, PyObject *arguments)
{
    unsigned long long start, end;
    if (!PyArg_ParseTuple(arguments, "KK", &start, &end)) {
        return NULL;
    }
    uint64_t tid;
    size_t at = 0;
    for (Thread *thread; start > self->start &&
                         (thread = hashmap_next(&self->threads, &at, &tid));) {
        thread->since = Py_MAX(thread->since, start);
        thread->running = thread->preempted = thread->blocked = 0;
    }
    self->start = start;
    self->end = end;
    Py_RETURN_NONE;
}

// Steals the item, which may be NULL. Clears the list on failure.
static void
append(PyObject **list, PyObject *item)
{
    if (item == NULL || PyList_Append(*list, item) < 0) {
        Py_CLEAR(*list);
    }
    Py_XDECREF(item);
}

static PyObject *
unseen_threads(Unwinder *self, PyObject *ignored)
{
    PyObject *list = PyList_New(0);
    uint64_t tid;
    size_t at = 0;
    for (Thread *thread;
         list != NULL && (thread = hashmap_next(&self->threads, &at, &tid));) {
        if (thread->sight == 0) {
            append(&list, Py_BuildValue("(II)", thread->pid, (unsigned)tid));
        }
    }
    return list;
}

static PyObject *
set_sight(Unwinder *self, PyObject *arguments)
{
    unsigned int tid;
    unsigned long long sight, time;
    if (!PyArg_ParseTuple(arguments, "IKK", &tid, &sight, &time)) {
        return NULL;
    }
    Thread *thread = hashmap_find(&self->threads, tid);
    if (thread != NULL) {
        thread->sight = sight;
        thread->seen_at = time;
    }
    Py_RETURN_NONE;
}

static PyObject *
unwind_stopped(Unwinder *self, PyObject *arguments)
{
    Record sample = {.has_registers = true, .registers.fp = UNKNOWN_FP};
    unsigned long long pc, sp;
    Py_buffer stack;
    if (!PyArg_ParseTuple(arguments, "IIKKy*", &sample.pid, &sample.tid, &pc,
                          &sp, &stack)) {
        return NULL;
    }
    sample.registers.pc = pc;
    sample.registers.sp = sp;
    sample.stack = bytes_of(&stack);
    int64_t number = unwind(self, &sample, true);
    PyBuffer_Release(&stack);
    return number < 0 ? NULL : PyLong_FromLongLong(number);
}

static PyObject *
settle(Unwinder *self, PyObject *arguments)
{
    unsigned long long time;
    bool ok = PyArg_ParseTuple(arguments, "K", &time);
    uint64_t tid;
    size_t at = 0;
    for (Thread *thread;
         ok && (thread = hashmap_next(&self->threads, &at, &tid));) {
        Wait wait = thread_settle(thread, clamped(self, time));
        ok = report_wait(self, (uint32_t)tid, wait) &&
             report_totals(self, (uint32_t)tid, thread);
    }
    return none_if(ok);
}

static PyObject *
take_loads(Unwinder *self, PyObject *ignored)
{
    PyObject *list = PyList_New(0);
    uint64_t tid;
    size_t at = 0;
    for (Thread *thread;
         list != NULL && (thread = hashmap_next(&self->threads, &at, &tid));) {
        if (thread->recent_turns > 0) {
            append(&list,
                   Py_BuildValue("(IIKK)", thread->pid, (unsigned)tid,
                                 (unsigned long long)thread->recent_turns,
                                 (unsigned long long)thread->recent_running));
        }
        thread->recent_turns = thread->recent_running = 0;
    }
    return list;
}

static PyObject *
forget_stacks(Unwinder *self, PyObject *ignored)
{
    hashmap_clear(&self->stacks.numbers);
    Py_RETURN_NONE;
}

PyTypeObject UnwinderType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "_perfprof.Unwinder",
    .tp_basicsize = sizeof(Unwinder),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_new = new_unwinder,
    .tp_traverse = (traverseproc)visit_unwinder,
    .tp_dealloc = (destructor)free_unwinder,
    .tp_methods = (PyMethodDef[]){METHOD(add_process, METH_VARARGS),
                                  METHOD(add_mapping, METH_VARARGS),
                                  METHOD(remove_process, METH_VARARGS),
                                  METHOD(add_thread, METH_VARARGS),
                                  METHOD(end_thread, METH_VARARGS),
                                  METHOD(set_window, METH_VARARGS),
                                  METHOD(unseen_threads, METH_NOARGS),
                                  METHOD(set_sight, METH_VARARGS),
                                  METHOD(unwind_stopped, METH_VARARGS),
                                  METHOD(settle, METH_VARARGS),
                                  METHOD(take_loads, METH_NOARGS),
                                  METHOD(forget_stacks, METH_NOARGS),
                                  {0}},
};
