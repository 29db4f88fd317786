#include "spaces.h"

#include <stdlib.h>
#include <string.h>

// The index of the first mapping that ends after an address.
static size_t
first_after(const Space *space, uint64_t address)
{
    size_t low = 0;
    for (size_t high = space->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (space->items[middle].end <= address) {
            low = middle + 1;
        }
        else {
            high = middle;
        }
    }
    return low;
}

bool
space_map(Space *space, Mapping mapping)
{
    if (mapping.start >= mapping.end) {
        return true;
    }
    // One in the middle of another makes three of one.
    if (!array_reserve(&space->items, &space->capacity, space->count + 1,
                       sizeof(Mapping))) {
        return false;
    }
    size_t first = first_after(space, mapping.start);
    size_t last = first;
    while (last < space->count && space->items[last].start < mapping.end) {
        last++;
    }
    Mapping pieces[3];
    size_t count = 0;
    if (first < last && space->items[first].start < mapping.start) {
        pieces[count] = space->items[first];
        pieces[count++].end = mapping.start;
    }
    pieces[count++] = mapping;
    if (first < last && space->items[last - 1].end > mapping.end) {
        pieces[count] = space->items[last - 1];
        pieces[count].offset += mapping.end - pieces[count].start;
        pieces[count++].start = mapping.end;
    }
    memmove(space->items + first + count, space->items + last,
            (space->count - last) * sizeof(Mapping));
    memcpy(space->items + first, pieces, count * sizeof(Mapping));
    space->count = space->count - (last - first) + count;
    return true;
}

const Mapping *
space_find(const Space *space, uint64_t address)
{
    size_t index = first_after(space, address);
    return index < space->count && space->items[index].start <= address
               ? &space->items[index]
               : NULL;
}

void
space_clear(Space *space)
{
    free(space->items);
    *space = (Space){0};
}
