// A process's executable mappings.

#ifndef PERFPROF_SPACES_H
#define PERFPROF_SPACES_H

#include "hashmap.h"

typedef struct {
    uint64_t start, end;
    uint64_t offset; // in the module, of the mapping's start
    void *module;    // opaque here
} Mapping;

typedef struct {
    Mapping *items; // in order, and without overlaps
    size_t count, capacity;
} Space;

// Replaces whatever was in that range. False if memory has run out.
bool space_map(Space *space, Mapping mapping);

const Mapping *space_find(const Space *space, uint64_t address);

void space_clear(Space *space);

#endif
