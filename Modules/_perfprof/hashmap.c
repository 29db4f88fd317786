// Open addressing with linear probing. A slot is a Header and then the value.

#include "hashmap.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    uint64_t key;
    uint64_t is_used;
} Header;

static Header *
slot_at(const HashMap *map, size_t index)
{
    size_t size = sizeof(Header) + map->value_size;
    return (Header *)(map->slots + (index & (map->capacity - 1)) * size);
}

static size_t
home_of(const HashMap *map, uint64_t key)
{
    return (size_t)(key * 0x9e3779b97f4a7c15 >> 32) & (map->capacity - 1);
}

// The index of a key's slot, or else of the free one where it belongs.
static size_t
probe(const HashMap *map, uint64_t key)
{
    size_t index = home_of(map, key);
    while (slot_at(map, index)->is_used && slot_at(map, index)->key != key) {
        index++;
    }
    return index;
}

static bool
grow(HashMap *map)
{
    HashMap larger = *map;
    size_t size = sizeof(Header) + map->value_size;
    larger.capacity = map->capacity ? 2 * map->capacity : 16;
    larger.slots = calloc(larger.capacity, size);
    if (larger.slots == NULL) {
        return false;
    }
    for (size_t i = 0; i < map->capacity; i++) {
        const Header *old = slot_at(map, i);
        if (old->is_used) {
            memcpy(slot_at(&larger, probe(&larger, old->key)), old, size);
        }
    }
    free(map->slots);
    map->slots = larger.slots;
    map->capacity = larger.capacity;
    return true;
}

void *
hashmap_find(const HashMap *map, uint64_t key)
{
    if (map->count == 0) {
        return NULL;
    }
    Header *slot = slot_at(map, probe(map, key));
    return slot->is_used ? slot + 1 : NULL;
}

void *
hashmap_insert(HashMap *map, uint64_t key)
{
    if (2 * map->count >= map->capacity && !grow(map)) {
        return NULL;
    }
    Header *slot = slot_at(map, probe(map, key));
    if (!slot->is_used) {
        *slot = (Header){key, true};
        memset(slot + 1, 0, map->value_size);
        map->count++;
    }
    return slot + 1;
}

void
hashmap_remove(HashMap *map, uint64_t key)
{
    if (hashmap_find(map, key) == NULL) {
        return;
    }
    // Later entries move back, so that no probe ends early at the hole.
    size_t hole = probe(map, key);
    size_t mask = map->capacity - 1;
    for (size_t i = hole + 1; slot_at(map, i)->is_used; i++) {
        if (((i - home_of(map, slot_at(map, i)->key)) & mask) >= i - hole) {
            memcpy(slot_at(map, hole), slot_at(map, i),
                   sizeof(Header) + map->value_size);
            hole = i;
        }
    }
    slot_at(map, hole)->is_used = false;
    map->count--;
}

void *
hashmap_next(const HashMap *map, size_t *position, uint64_t *key)
{
    while (*position < map->capacity) {
        Header *slot = slot_at(map, (*position)++);
        if (slot->is_used) {
            *key = slot->key;
            return slot + 1;
        }
    }
    return NULL;
}

void
hashmap_clear(HashMap *map)
{
    free(map->slots);
    *map = (HashMap){.value_size = map->value_size};
}

bool
array_reserve(void *items_pointer, size_t *capacity, size_t count,
              size_t item_size)
{
    if (count < *capacity) {
        return true;
    }
    void *items;
    memcpy(&items, items_pointer, sizeof(items));
    size_t larger = 2 * count + 16;
    items = reallocarray(items, larger, item_size);
    if (items == NULL) {
        return false;
    }
    memcpy(items_pointer, &items, sizeof(items));
    *capacity = larger;
    return true;
}
