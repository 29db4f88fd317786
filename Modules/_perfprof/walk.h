// Turns a sample into a list of frames, innermost first.
//
// Native frames are unwound by their rules, and Python's by following the
// frame records. Where native code cannot be unwound, the walk searches the
// stack for the next eval loop, so the Python callers are never lost.

#ifndef PERFPROF_WALK_H
#define PERFPROF_WALK_H

#include "records.h"
#include "rule.h"

#define MAX_DEPTH 4608

// Frames are numbers that the caller gives out, after these.
enum {
    FRAME_UNNAMED,   // in place of the Python frames of a loop without records
    FRAME_SKIPPED,   // native frames that the search stepped over
    FRAME_CUT_SHORT, // outermost: the sample holds no more
    FRAME_LOST,      // outermost: the frame before it could not be unwound
    RESERVED_FRAMES
};

enum {
    CODE_PYTHON = 1,
    CODE_COARSE = 2,  // a Python frame from before lines were switched on
    CODE_OMITTED = 4, // the marker for omitted frames
    CODE_EVAL_LOOP = 8,
    CODE_RUNTIME = 16,  // cpython-perf's own C code
    CODE_ENTRY = 32,    // starts a program or a thread
    CODE_NAMELESS = 64, // so a run of such frames shows as one
};

// What is at an address.
typedef struct {
    Rule rule;
    uint32_t frame;
    uint32_t flags;
} Code;

// A loop without usable records, whose native frame lies from `low` to `high`.
typedef struct {
    uint64_t low, high;
    bool is_innermost;
} Loop;

// Its frames, as they were read from the live process.
typedef struct {
    const uint32_t *frames; // innermost first
    size_t count;
    // The address of its current frame. The loops that it called hold that on
    // the stack, which shows that the sample is of the same call.
    uint64_t witness;
    bool is_outermost;
} Splice;

typedef struct {
    void *context;
    // False if no code is mapped there.
    bool (*find_code)(void *context, uint64_t address, Code *code);
    uint32_t (*kernel_frame)(void *context, uint64_t address);
    bool (*find_splice)(void *context, Loop loop, Splice *splice);
} Resolver;

typedef struct {
    uint32_t frame;
    uint32_t flags;
    uint64_t sp; // the frame's own stack pointer, or 0 if that is unknown
} Step;

typedef struct {
    uint32_t frames[MAX_DEPTH];
    size_t count;
    // The walk needed memory just past a copy that ended before its limit.
    bool hit_hole;
    Step steps[MAX_DEPTH]; // working space
} Walk;

// A frame pointer that is not known, as in a thread that is not running.
#define UNKNOWN_FP 1

void walk_sample(const Record *sample, const Resolver *resolver, Walk *walk);

#endif
