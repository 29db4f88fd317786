// The slow paths of a block: which frames it shows and how large it should be.
//
// A block grows in steps up to a limit. There it slides: the outer frames are
// hidden behind one record, and come back from the frame chain on the way up.

#include "Python.h"

#include "pycore_perf.h"

#if _PyPerf_ENABLED

#  define MAX_RECORDS 4096

// Free records lie between the stack pointer and those in use, so they eat
// into a profiler's copy of the stack. A resize leaves HEADROOM of them, and
// twice that calls for another.
#  define HEADROOM 64

// While frames are hidden, more records stay in use than the kernel's default
// limit on a call chain. A slide keeps KEPT, and a refill goes to REFILLED.
#  define FEWEST 130
#  define KEPT 256
#  define REFILLED 1024

#  define PREFETCH_DISTANCE 2048

static size_t
records_used(const _PyPerfLoop *loop, _PyPerfSlot *slot)
{
    return loop->recording ? (size_t)(loop->top - *slot) : 0;
}

static size_t
frame_count(const _PyPerfLoop *loop, _PyPerfSlot *slot)
{
    size_t used = records_used(loop, slot);
    return loop->hidden + (used > 0 && loop->hidden > 0 ? used - 1 : used);
}

// `wanted`, or as much of it as leaves room for calls in `available` records.
static size_t
leaving_room(size_t wanted, size_t available)
{
    return Py_MIN(wanted, available - (available + 3) / 4);
}

static size_t
fewest_records(size_t allowance)
{
    return Py_MIN(FEWEST, allowance / 2);
}

// How many records should be in use, if the block can have `allowance`.
static size_t
records_wanted(const _PyPerfLoop *loop, _PyPerfSlot *slot, size_t allowance)
{
    size_t used = records_used(loop, slot);
    if (loop->hidden == 0 || used > fewest_records(allowance)) {
        return used;
    }
    return Py_MIN(frame_count(loop, slot), leaving_room(REFILLED, allowance));
}

// Writes `count` records afresh, for `frames` frames that end in `frame`.
static void
rewrite(_PyPerfLoop *loop, _PyPerfSlot *slot, _PyInterpreterFrame *frame,
        size_t frames, size_t count)
{
    // Until they are whole, samples see no frames but the omitted ones.
    _PyPerfRecord *end = loop->top;
    *slot = end;
    loop->hidden = 0;
    if (count < frames) {
        _PyPerf_LinkStub(slot, end--, _PyPerf_Markers.omitted);
        loop->hidden = (uint32_t)(frames - (count - 1));
    }
    _PyPerfRecord *innermost = loop->top - count;
    volatile _PyPerfRecord *record = innermost;
    bool after_shim = false;
    for (; record < end; record++, frame = frame->previous) {
        // Callers mostly lie right below, and have long left the cache.
        __builtin_prefetch((char *)frame - PREFETCH_DISTANCE);
        bool is_shim = _PyPerf_IS_SHIM(frame);
        if (!is_shim) {
            _PyPerf_Fill(record, _PyPerf_PlaceOf(frame));
        }
        if (after_shim) {
            record[-1] = record[0];
        }
        after_shim = is_shim;
    }
    if (after_shim) {
        record[-1] = record[0];
    }
    *slot = innermost;
}

// Sets the limits beyond which calls and returns leave the hot path.
static void
set_limits(_PyPerfLoop *loop, size_t allowance)
{
    _PyPerfRecord *bottom = loop->top - loop->capacity;
    bool can_grow = loop->capacity < allowance;
    loop->floor = bottom + (can_grow ? _PyPerf_SPARE_RECORDS : 0);
    size_t in_use = loop->hidden ? fewest_records(allowance) + 1 : 0;
    size_t most_free = loop->capacity - Py_MIN(in_use, loop->capacity);
    loop->ceiling = bottom + Py_MIN(most_free, (size_t)2 * HEADROOM);
}

static size_t
allowance_of(const _PyPerfLoop *loop)
{
    size_t allowance = _PyPerfStack_Room((uintptr_t)loop->top);
    return Py_MAX(Py_MIN(allowance, MAX_RECORDS), loop->capacity);
}

// Shows the innermost frames in the block as it is. Every return takes the
// slow path until the loop has had the chance to resize it.
static void
slide(_PyPerfLoop *loop, _PyPerfSlot *slot, _PyInterpreterFrame *frame,
      size_t frames)
{
    size_t count = Py_MIN(frames, leaving_room(KEPT, loop->capacity));
    rewrite(loop, slot, frame, frames, count);
    loop->ceiling = NULL;
    loop->expected = _PyPerf_RESIZE;
}

void
_PyPerfBlock_Push(_PyPerfLoop *loop, _PyPerfSlot *slot,
                  _PyInterpreterFrame *frame)
{
    _PyPerfRecord *current = *slot;
    if (current == loop->top - loop->capacity) {
        slide(loop, slot, frame, frame_count(loop, slot) + 1);
        return;
    }
    if (_PyPerf_IS_SHIM(frame)) {
        _PyPerf_Link(slot, current, *current);
    }
    else {
        _PyPerf_LinkStub(slot, current, _PyPerf_PlaceOf(frame));
    }
    if (current <= loop->floor || loop->recording != _PyPerf_Detail) {
        loop->expected = _PyPerf_RESIZE;
    }
}

void
_PyPerfBlock_Pop(_PyPerfLoop *loop, _PyPerfSlot *slot,
                 _PyInterpreterFrame *frame)
{
    *slot = *slot + 1;
    if (loop->hidden > 0 && *slot == loop->top - 1) {
        slide(loop, slot, frame, loop->hidden);
    }
    loop->expected = _PyPerf_RESIZE;
}

void
_PyPerfBlock_Survey(_PyPerfLoop *loop, _PyInterpreterFrame *frame)
{
    loop->hidden = 1;
    for (; !_PyPerf_IS_ENTRY(frame); frame = frame->previous) {
        loop->hidden++;
    }
    loop->entry = frame;
}

size_t
_PyPerfBlock_Wanted(const _PyPerfLoop *loop, _PyPerfSlot *slot,
                    size_t allowance)
{
    if (loop->capacity > 0) {
        allowance = allowance_of(loop);
    }
    size_t wanted = records_wanted(loop, slot, allowance) + HEADROOM;
    return Py_MIN(wanted, allowance);
}

void
_PyPerfBlock_Settle(_PyPerfLoop *loop, _PyPerfSlot *slot,
                    _PyInterpreterFrame *frame, bool has_marks)
{
    size_t allowance = allowance_of(loop);
    size_t count = records_wanted(loop, slot, allowance);
    count = Py_MIN(count, loop->capacity);
    uint8_t detail = _PyPerf_Detail;
    if (count != records_used(loop, slot) || loop->recording != detail ||
        loop->has_marks != has_marks) {
        rewrite(loop, slot, frame, frame_count(loop, slot), count);
    }
    loop->recording = detail;
    loop->has_marks = has_marks;
    set_limits(loop, allowance);
}

#endif
