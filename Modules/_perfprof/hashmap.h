// A hash table from 64-bit keys to values of one fixed size.

#ifndef PERFPROF_HASHMAP_H
#define PERFPROF_HASHMAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// All zero but for `value_size`, it is empty. Any insertion or removal
// invalidates pointers to the values.
typedef struct {
    size_t value_size; // a multiple of 8
    size_t count;
    size_t capacity;
    char *slots;
} HashMap;

// NULL if the key is absent.
void *hashmap_find(const HashMap *map, uint64_t key);

// The key's value, which is zeroed if it is new. NULL if memory has run out.
void *hashmap_insert(HashMap *map, uint64_t key);

void hashmap_remove(HashMap *map, uint64_t key);

// Steps through the values, starting from *position == 0. NULL at the end.
void *hashmap_next(const HashMap *map, size_t *position, uint64_t *key);

void hashmap_clear(HashMap *map);

// Makes room for one more item in a growing array. False if memory has run
// out.
bool array_reserve(void *items_pointer, size_t *capacity, size_t count,
                   size_t item_size);

#endif
