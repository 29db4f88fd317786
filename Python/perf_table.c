// The names, end to end in one block of memory, and a hash table over them.

#include "pyconfig.h"

#include "pycore_perf_table.h"

#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>

#define FIRST_NAME _Alignof(_PyPerfName)
#define FIRST_CAPACITY ((size_t)64 * 1024)
#define CAPACITY_LIMIT ((size_t)1 << 30)
#define FIRST_BUCKETS 1024

// Not from malloc(), which would keep every outgrown block resident.
static char *names;
static size_t capacity;
static size_t used = FIRST_NAME;
static size_t count;
static _PyPerfCursor *buckets; // open addressing; 0 is empty
static size_t bucket_count;

static void *
allocate(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static size_t
size_of(const _PyPerfName *name)
{
    size_t size =
        sizeof(*name) + name->run_count * sizeof(_PyPerfRun) + name->text_size;
    return (size + FIRST_NAME - 1) / FIRST_NAME * FIRST_NAME;
}

const _PyPerfName *
_PyPerfTable_At(_PyPerfCursor cursor)
{
    return (const _PyPerfName *)(names + cursor);
}

// The bucket that holds a key, or else the empty one where it belongs.
static _PyPerfCursor *
bucket_for(uint64_t key)
{
    size_t mask = bucket_count - 1;
    size_t i = (size_t)(key >> 32) & mask;
    while (buckets[i] != 0 && _PyPerfTable_At(buckets[i])->key != key) {
        i = (i + 1) & mask;
    }
    return &buckets[i];
}

static bool
grow_buckets(void)
{
    size_t larger = bucket_count ? 2 * bucket_count : FIRST_BUCKETS;
    void *block = allocate(larger * sizeof(*buckets));
    if (block == MAP_FAILED) {
        return false;
    }
    if (bucket_count > 0) {
        munmap(buckets, bucket_count * sizeof(*buckets));
    }
    buckets = block;
    bucket_count = larger;
    for (_PyPerfCursor at = FIRST_NAME; at < used;) {
        const _PyPerfName *name = _PyPerfTable_At(at);
        *bucket_for(name->key) = at;
        at += size_of(name);
    }
    return true;
}

static bool
grow_names(void)
{
    size_t larger = capacity ? 2 * capacity : FIRST_CAPACITY;
    if (larger > CAPACITY_LIMIT) {
        return false;
    }
    void *block = capacity ? mremap(names, capacity, larger, MREMAP_MAYMOVE)
                           : allocate(larger);
    if (block == MAP_FAILED) {
        return false;
    }
    names = block;
    capacity = larger;
    return true;
}

_PyPerfCursor
_PyPerfTable_Find(uint64_t key)
{
    return bucket_count ? *bucket_for(key) : 0;
}

_PyPerfCursor
_PyPerfTable_Add(const _PyPerfName *name, const _PyPerfRun *runs,
                 const char *text)
{
    while (used + size_of(name) > capacity) {
        if (!grow_names()) {
            return 0;
        }
    }
    if (count >= bucket_count / 4 * 3 && !grow_buckets()) {
        return 0;
    }
    _PyPerfCursor cursor = (_PyPerfCursor)used;
    size_t runs_size = name->run_count * sizeof(*runs);
    memcpy(names + cursor, name, sizeof(*name));
    memcpy(names + cursor + sizeof(*name), runs, runs_size);
    memcpy(names + cursor + sizeof(*name) + runs_size, text, name->text_size);
    used += size_of(name);
    count++;
    *bucket_for(name->key) = cursor;
    return cursor;
}

_PyPerfCursor
_PyPerfTable_Next(_PyPerfCursor cursor)
{
    do {
        cursor += cursor ? size_of(_PyPerfTable_At(cursor)) : FIRST_NAME;
    } while (cursor < used && _PyPerfTable_At(cursor)->file == 0);
    return cursor < used ? cursor : 0;
}
