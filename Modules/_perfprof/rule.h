// How to get from a function's frame to its caller's, at one instruction.

#ifndef PERFPROF_RULE_H
#define PERFPROF_RULE_H

#include <stdint.h>

typedef enum {
    FROM_NOWHERE, // no rule, or one that needs a register that we lack
    FROM_SP,
    FROM_FP,
    FROM_CFA,
    UNCHANGED, // the register still holds the caller's value
    UNDEFINED, // for the return address: this is the outermost frame
} Base;

typedef struct {
    int32_t offset;
    uint8_t base; // a Base
} Place;

typedef struct {
    // The canonical frame address is the caller's stack pointer.
    Place cfa;
    // If set, the CFA is the word at that place, plus `cfa_addend`.
    uint8_t cfa_is_indirect;
    uint8_t is_signal_frame;
    int16_t cfa_addend;
    Place return_address; // where it is saved
    Place frame_pointer;  // where the caller's is saved
} Rule;

// A frame record is the caller's frame pointer, and then the return address.
#define FRAME_POINTER_RULE                  \
  ((Rule){.cfa = {16, FROM_FP},             \
          .return_address = {-8, FROM_CFA}, \
          .frame_pointer = {-16, FROM_CFA}})

// Objects/asm_trampoline.S has this rule at its call, and nothing else does.
static inline int
rule_is_trampolines(const Rule *rule)
{
    return rule->cfa.base == FROM_SP && rule->cfa.offset == 0 &&
           rule->cfa_is_indirect && rule->cfa_addend == 16;
}

#endif
