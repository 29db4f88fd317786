#include "walk.h"

#include <string.h>

#define WORD ((uint64_t)8)
#define FRAME_RECORD (2 * WORD)

// The kernel's default limit on a call chain, less what its markers may take.
#define FULL_CHAIN 125
// How many links of a chain of frame pointers make it believable.
#define CONVINCING_LINKS 4

#if defined(__aarch64__)
// A signed return address has its signature in the upper bits.
#  define ADDRESS_MASK (((uint64_t)1 << 48) - 1)
#  define HAS_LINK_REGISTER true
// How much of a function's frame may lie above its frame record.
#  define ABOVE_RECORD 2048
#else
#  define ADDRESS_MASK UINT64_MAX
#  define HAS_LINK_REGISTER false
#  define ABOVE_RECORD 0
#endif

typedef enum {
    GOING,
    WHOLE,
    OUT_OF_COPY,
    STUCK
} Status;

typedef struct {
    const Resolver *resolver;
    Bytes stack;
    uint64_t base; // the address of the copy's first byte
    Step *steps;
    size_t count;
} Walker;

static bool
read_word(const Walker *w, uint64_t address, uint64_t *value)
{
    uint64_t offset = address - w->base;
    if (w->stack.size < WORD || offset > w->stack.size - WORD) {
        return false;
    }
    *value = load64(w->stack.data + offset);
    return true;
}

static bool
is_in_copy(const Walker *w, uint64_t address)
{
    return address - w->base < w->stack.size;
}

// A call can be a function's last instruction, so its return address is looked
// up one byte earlier.
static bool
find_caller(const Walker *w, uint64_t return_address, Code *code)
{
    return w->resolver->find_code(w->resolver->context,
                                  (return_address & ADDRESS_MASK) - 1, code);
}

static bool
push(Walker *w, uint32_t frame, uint32_t flags, uint64_t sp)
{
    // The last place is kept for the frame that says so.
    if (w->count == MAX_DEPTH - 1) {
        return false;
    }
    w->steps[w->count++] = (Step){frame, flags, sp};
    return true;
}

static uint64_t
address_of(Place place, const Registers *registers, uint64_t cfa)
{
    uint64_t base = place.base == FROM_SP   ? registers->sp
                    : place.base == FROM_FP ? registers->fp
                                            : cfa;
    return base + (uint64_t)(int64_t)place.offset;
}

static bool
is_in_memory(Place place)
{
    return place.base == FROM_SP || place.base == FROM_FP ||
           place.base == FROM_CFA;
}

static Status
failed_read(const Walker *w, uint64_t address)
{
    // No stack is larger than this, so anything further off is garbage.
    return address - w->base < (uint64_t)1 << 30 ? OUT_OF_COPY : STUCK;
}

// Moves the registers to the caller's frame.
static Status
apply(const Walker *w, const Rule *rule, bool is_leaf, Registers *registers)
{
    if (rule->return_address.base == UNDEFINED) {
        return WHOLE;
    }
    if (!is_in_memory(rule->cfa)) {
        return STUCK;
    }
    uint64_t cfa = address_of(rule->cfa, registers, 0);
    if (rule->cfa_is_indirect) {
        uint64_t at = cfa;
        if (!read_word(w, at, &cfa)) {
            return failed_read(w, at);
        }
        cfa += (uint64_t)rule->cfa_addend;
    }
    Registers caller = {.pc = registers->lr, .sp = cfa, .fp = registers->fp};
    if (is_in_memory(rule->return_address)) {
        uint64_t at = address_of(rule->return_address, registers, cfa);
        if (!read_word(w, at, &caller.pc)) {
            return failed_read(w, at);
        }
    }
    else if (!HAS_LINK_REGISTER || !is_leaf) {
        return STUCK;
    }
    // In an epilogue, a register may be restored and its rule not yet changed.
    uint64_t saved_at = address_of(rule->frame_pointer, registers, cfa);
    if (is_in_memory(rule->frame_pointer) && saved_at >= registers->sp &&
        !read_word(w, saved_at, &caller.fp)) {
        return failed_read(w, saved_at);
    }
    if (cfa < registers->sp || (cfa == registers->sp && !is_leaf)) {
        return STUCK;
    }
    *registers = caller;
    return GOING;
}

static bool
is_trampoline(const Code *code)
{
    return rule_is_trampolines(&code->rule);
}

// Whether the trampoline's stack pointer is `sp`, given a record in its block.
// The word there points to the top of the block, until it returns.
static bool
is_below_block(const Walker *w, uint64_t sp, uint64_t record)
{
    uint64_t top;
    return sp < record && read_word(w, sp, &top) && top >= record &&
           top - sp <= MAX_DEPTH * FRAME_RECORD &&
           (top - record) % FRAME_RECORD == 0;
}

// Finds, from `start` up, the frame record of a function that the trampoline
// called: a pointer into the block, and the return address. Returns 0 for
// none.
static uint64_t
search_loop(const Walker *w, uint64_t start, uint64_t *trampoline_sp)
{
    uint64_t record, address;
    for (uint64_t at = (start + 7) / 8 * 8;
         read_word(w, at, &record) && read_word(w, at + WORD, &address);
         at += WORD) {
        Code code;
        if (record - at > MAX_DEPTH * FRAME_RECORD ||
            !find_caller(w, address, &code) || !is_trampoline(&code)) {
            continue;
        }
        for (uint64_t above = 0; above <= ABOVE_RECORD;
             above += FRAME_RECORD) {
            *trampoline_sp = at + FRAME_RECORD + above;
            if (is_below_block(w, *trampoline_sp, record)) {
                return at;
            }
        }
    }
    return 0;
}

// Whether frame records lead up from `fp`, through code: to `goal` exactly,
// or with no goal, for a few links.
static bool
is_chain(const Walker *w, uint64_t fp, uint64_t sp, uint64_t goal)
{
    for (int links = 0; fp >= sp && fp % WORD == 0; links++) {
        if (goal ? fp >= goal : links == CONVINCING_LINKS) {
            return goal == 0 || fp == goal;
        }
        uint64_t address;
        Code code;
        sp = fp + FRAME_RECORD;
        if (!read_word(w, fp + WORD, &address) || !read_word(w, fp, &fp) ||
            !find_caller(w, address, &code)) {
            return false;
        }
        if (goal == 0 && (code.flags & CODE_ENTRY)) {
            return true;
        }
    }
    return false;
}

// A function that needs an unknown frame pointer has its own frame record
// somewhere above its locals. Records of calls that have returned can lie in
// between, but they do not get past the next eval loop.
static uint64_t
guess_frame_pointer(const Walker *w, uint64_t sp)
{
    uint64_t ignored;
    uint64_t goal = search_loop(w, sp, &ignored);
    for (uint64_t at = (sp + 7) / 8 * 8; is_in_copy(w, at); at += WORD) {
        uint64_t link;
        if (at == goal || (read_word(w, at, &link) && link > at &&
                           is_in_copy(w, link) && is_chain(w, at, sp, goal))) {
            return at;
        }
    }
    return UNKNOWN_FP;
}

// The rule to leave a frame by. For code without one, frame pointers serve if
// they check out.
static Rule
choose_rule(const Walker *w, const Code *code, bool is_leaf,
            Registers *registers)
{
    if ((code->flags & CODE_PYTHON) || (is_trampoline(code) && !is_leaf)) {
        return FRAME_POINTER_RULE;
    }
    if (code->rule.cfa.base == FROM_FP && registers->fp == UNKNOWN_FP) {
        registers->fp = guess_frame_pointer(w, registers->sp);
    }
    if (is_in_memory(code->rule.cfa) ||
        code->rule.return_address.base == UNDEFINED) {
        return code->rule;
    }
    uint64_t ignored;
    uint64_t goal = search_loop(w, registers->sp, &ignored);
    return is_chain(w, registers->fp, registers->sp, goal) ? FRAME_POINTER_RULE
                                                           : code->rule;
}

// Unwinds until that fails. Sets *trusted to the stack pointer above the last
// Python frame, which no fault in a native frame's rule can have affected.
static Status
follow_rules(Walker *w, Registers registers, bool is_leaf, uint64_t *trusted)
{
    for (bool is_exact = is_leaf;; is_leaf = false) {
        Code code;
        if (!find_caller(w, registers.pc + is_exact, &code)) {
            return STUCK;
        }
        bool is_trampoline_call = is_trampoline(&code) && !is_leaf;
        uint32_t flags = code.flags | (is_trampoline_call ? CODE_RUNTIME : 0);
        if (!push(w, code.frame, flags, registers.sp)) {
            return OUT_OF_COPY;
        }
        bool is_record = is_trampoline_call || (code.flags & CODE_PYTHON);
        if (is_record) {
            *trusted = registers.sp;
        }
        // The chain is cut above a greenlet's first frame.
        if (is_record && registers.fp == 0) {
            return WHOLE;
        }
        Rule rule = choose_rule(w, &code, is_leaf, &registers);
        Status status = apply(w, &rule, is_leaf, &registers);
        if (status != GOING) {
            return status == STUCK && (code.flags & CODE_ENTRY) ? WHOLE
                                                                : status;
        }
        is_exact = rule.is_signal_frame;
    }
}

static void
unwind_copy(Walker *w, const Record *sample, Walk *walk)
{
    Registers registers = sample->registers;
    uint64_t trusted = registers.sp;
    size_t first = w->count;
    Status status = follow_rules(w, registers, true, &trusted);
    while (status != WHOLE && w->count < MAX_DEPTH - 2) {
        uint64_t slot = search_loop(w, trusted, &registers.sp);
        if (slot == 0) {
            break;
        }
        // A wrong rule may have made up frames beyond the loop.
        while (w->count > first + 1 && w->steps[w->count - 1].sp > slot) {
            w->count--;
        }
        push(w, FRAME_SKIPPED, 0, 0);
        (void)read_word(w, slot, &registers.fp);
        (void)read_word(w, slot + WORD, &registers.pc);
        trusted = registers.sp;
        status = follow_rules(w, registers, false, &trusted);
    }
    walk->hit_hole = status != WHOLE && !sample->stack_is_full;
    if (status != WHOLE) {
        bool is_cut = status == OUT_OF_COPY;
        w->steps[w->count++] =
            (Step){is_cut ? FRAME_CUT_SHORT : FRAME_LOST, 0, 0};
    }
}

// Returns how many user addresses there were.
static size_t
follow_chain(Walker *w, const Record *sample, bool with_user)
{
    const Resolver *resolver = w->resolver;
    uint64_t context = PERF_CONTEXT_KERNEL;
    size_t users = 0;
    bool is_first = true;
    bool is_lost = false;
    for (size_t at = 0; at < sample->chain.size && !is_lost; at += WORD) {
        uint64_t address = load64(sample->chain.data + at);
        Code code;
        if (address >= (uint64_t)PERF_CONTEXT_MAX) {
            context = address;
            is_first = true;
            continue;
        }
        if (context == (uint64_t)PERF_CONTEXT_KERNEL) {
            push(
                w,
                resolver->kernel_frame(resolver->context, address - !is_first),
                CODE_NAMELESS, 0);
        }
        else if (context == (uint64_t)PERF_CONTEXT_USER && with_user) {
            users++;
            is_lost = !find_caller(w, address + is_first, &code);
            if (!is_lost) {
                bool is_call = is_trampoline(&code) && !is_first;
                push(w, code.frame, code.flags | (is_call ? CODE_RUNTIME : 0),
                     0);
            }
        }
        is_first = false;
    }
    return users;
}

// A chain of frame pointers does not say why it ended.
static void
judge_chain(Walker *w, const Record *sample)
{
    for (size_t i = w->count; i-- > 0 && !(w->steps[i].flags & CODE_PYTHON);) {
        if (w->steps[i].flags & CODE_ENTRY) {
            return;
        }
    }
    bool is_full =
        sample->chain.size / WORD >= FULL_CHAIN && w->count + 4 >= FULL_CHAIN;
    // A greenlet's chain ends in the trampoline.
    bool is_root = w->count > 2 &&
                   (w->steps[w->count - 1].flags & CODE_RUNTIME) &&
                   (w->steps[w->count - 2].flags & CODE_RUNTIME);
    if (is_full || !is_root) {
        w->steps[w->count++] =
            (Step){is_full ? FRAME_CUT_SHORT : FRAME_LOST, 0, 0};
    }
}

static bool
holds_word(const Walker *w, uint64_t below, uint64_t value)
{
    uint64_t size = below - w->base;
    return memmem(w->stack.data, size < w->stack.size ? size : w->stack.size,
                  &value, sizeof(value)) != NULL;
}

static bool
find_splice(const Walker *w, size_t index, bool is_innermost, Splice *splice)
{
    Loop loop = {w->steps[index].sp, w->steps[index + 1].sp, is_innermost};
    return loop.low != 0 && loop.high > loop.low &&
           w->resolver->find_splice(w->resolver->context, loop, splice) &&
           (is_innermost || splice->witness == 0 ||
            holds_word(w, loop.high, splice->witness));
}

static void
emit(Walk *walk, uint32_t frame)
{
    if (walk->count < MAX_DEPTH) {
        walk->frames[walk->count++] = frame;
    }
    else {
        walk->frames[MAX_DEPTH - 1] = FRAME_CUT_SHORT;
    }
}

// Above a greenlet's first loop lie the remains of other greenlets' stacks.
static bool
is_sound_from(const Walker *w, size_t index)
{
    for (; index < w->count; index++) {
        const Step *step = &w->steps[index];
        if (step->frame < RESERVED_FRAMES ||
            (step->flags & (CODE_EVAL_LOOP | CODE_PYTHON))) {
            return false;
        }
    }
    return true;
}

// Gives each eval loop that has no records its frames, or else a marker.
static void
name_loops(const Walker *w, Walk *walk)
{
    // Loops inside the marker for omitted frames are accounted for.
    size_t first_unaccounted = 0;
    for (size_t i = 0; i < w->count; i++) {
        first_unaccounted =
            w->steps[i].flags & CODE_OMITTED ? i : first_unaccounted;
    }
    bool is_innermost = true;
    for (size_t i = 0; i < w->count; i++) {
        const Step *step = &w->steps[i];
        if (!(step->flags & CODE_NAMELESS) || i == 0 ||
            step[-1].frame != step->frame) {
            emit(walk, step->frame);
        }
        is_innermost &= !(step->flags & CODE_PYTHON);
        if (!(step->flags & CODE_EVAL_LOOP) || i + 1 == w->count) {
            continue;
        }
        bool has_block = step[1].flags & CODE_RUNTIME;
        bool is_coarse =
            has_block && i + 2 < w->count && (step[2].flags & CODE_COARSE);
        // A loop that called a trampoline has handed its frames over.
        bool handed_over =
            i > 0 && (step[-1].flags & (CODE_RUNTIME | CODE_PYTHON));
        bool is_bare = !has_block && !handed_over && i >= first_unaccounted &&
                       step[1].frame >= RESERVED_FRAMES;
        Splice splice;
        if ((is_bare || is_coarse) &&
            find_splice(w, i, is_innermost, &splice)) {
            if (is_coarse) {
                emit(walk, w->steps[++i].frame);
                while (i + 1 < w->count &&
                       (w->steps[i + 1].flags & CODE_COARSE)) {
                    i++;
                }
            }
            for (size_t j = 0; j < splice.count; j++) {
                emit(walk, splice.frames[j]);
            }
            if (splice.is_outermost && !is_sound_from(w, i + 1)) {
                return;
            }
        }
        else if (is_bare) {
            emit(walk, FRAME_UNNAMED);
        }
        is_innermost = false;
    }
}

void
walk_sample(const Record *sample, const Resolver *resolver, Walk *walk)
{
    Walker w = {resolver, sample->stack, sample->registers.sp, walk->steps, 0};
    walk->count = 0;
    walk->hit_hole = false;
    size_t users = follow_chain(&w, sample, !sample->has_registers);
    // A process that is exiting has no stack left to copy.
    if (sample->has_registers && (sample->stack.size > 0 || w.count == 0)) {
        unwind_copy(&w, sample, walk);
    }
    else if (users > 0) {
        judge_chain(&w, sample);
    }
    name_loops(&w, walk);
}
