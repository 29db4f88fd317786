// Gives each distinct list of frames a number, in order of appearance.

#ifndef PERFPROF_STACKS_H
#define PERFPROF_STACKS_H

#include "hashmap.h"

// The lists themselves are kept by the caller. Two count as one if 128 bits of
// hash agree.
typedef struct {
    HashMap numbers;
} Stacks;

// Returns the number, or -1 if memory has run out.
int64_t stacks_number(Stacks *stacks, const uint32_t *frames, size_t count,
                      bool *is_new);

#endif
