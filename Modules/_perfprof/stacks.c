#include "stacks.h"

typedef struct {
    uint64_t check;
    uint64_t number_plus_one;
} Entry;

static uint64_t
mix(uint64_t hash, uint64_t value, uint64_t factor)
{
    hash = (hash ^ value) * factor;
    return hash ^ hash >> 29;
}

int64_t
stacks_number(Stacks *stacks, const uint32_t *frames, size_t count,
              bool *is_new)
{
    uint64_t key = count;
    uint64_t check = ~key;
    for (size_t i = 0; i < count; i++) {
        key = mix(key, frames[i], 0x9e3779b97f4a7c15);
        check = mix(check, frames[i], 0xd6e8feb86659fd93);
    }
    stacks->numbers.value_size = sizeof(Entry);
    for (;; key++) {
        Entry *entry = hashmap_insert(&stacks->numbers, key);
        if (entry == NULL) {
            return -1;
        }
        *is_new = entry->number_plus_one == 0;
        if (*is_new) {
            *entry = (Entry){check, stacks->numbers.count};
        }
        if (entry->check == check) {
            return (int64_t)entry->number_plus_one - 1;
        }
    }
}
