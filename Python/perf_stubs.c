// The arena of stubs, and the table that finds a stub by its name's hash.
// The names themselves are only on disk.

#include "pyconfig.h"

#include "pycore_perf_stubs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "pycore_perf_file.h"

// The arena grows in pieces, so that it takes little of an address space
// limit. A piece is a whole number of pages on every target.
#define PIECE_STUBS 8192
#define PIECE_SIZE ((size_t)PIECE_STUBS * _PyPerfStub_SPACING)

typedef struct __attribute__((packed)) {
    uint64_t key;
    int32_t line;
} Details;

_PyPerfStubs _PyPerf_Stubs;

static struct {
    pid_t mapped_by;
    uint32_t mapped; // stubs in the arena
    uint32_t count;  // stubs handed out
    Details *details[_PyPerfStub_LIMIT / PIECE_STUBS];
    uint32_t *buckets; // stub numbers, open addressing; 0 is empty
    uint32_t bucket_count;
} state;

static _PyPerfStub
stub_of(uint32_t number)
{
    return number * _PyPerfStub_SPACING + _PyPerfStub_SIZE / 2;
}

static uint32_t
number_of(_PyPerfStub stub)
{
    return stub / _PyPerfStub_SPACING;
}

static Details *
details_of(uint32_t number)
{
    return &state.details[number / PIECE_STUBS][number % PIECE_STUBS];
}

// Never writable, so it is allowed under MemoryDenyWriteExecute and takes no
// memory. perf only looks up addresses in executable mappings.
static int
map_at(uintptr_t address, size_t size, int flags)
{
    void *wanted = (void *)address; // NOLINT(performance-no-int-to-ptr)
    void *got = mmap(wanted, size, PROT_READ | PROT_EXEC,
                     MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    if (got == wanted) {
        return 0;
    }
    int code = errno;
    if (got != MAP_FAILED) {
        munmap(got, size);
        code = ENOMEM;
    }
    return _PyPerf_Fail(
        code, code == ENOMEM ? NULL : "Executable memory is denied", "");
}

// Far from everything else, so that the arena can grow, and at random even
// where ASLR is off, so that names written before an exec cannot clash with
// ours. The address space may be as small as 39 bits.
static int
place_arena(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t random = (uint64_t)now.tv_nsec ^ (uintptr_t)&now;
    for (int bits = sizeof(void *) == 8 ? 45 : 0; bits >= 32; bits--) {
        random = random * 0x9e3779b97f4a7c15 + 1;
        uint64_t address = (1ULL << bits) + (random >> (64 - bits));
        address -= address % PIECE_SIZE;
        if (map_at(address, PIECE_SIZE, 0) == 0) {
            _PyPerf_Stubs.arena = address;
            return 0;
        }
    }
    return -1;
}

static bool
grow_details(void)
{
    Details **piece = &state.details[state.mapped / PIECE_STUBS];
    if (*piece == NULL) {
        *piece = malloc(PIECE_STUBS * sizeof(Details));
    }
    return *piece != NULL;
}

int
_PyPerfStubs_Map(void)
{
    if (state.mapped_by == _PyPerf_ProcessId()) {
        return 0;
    }
    if (state.mapped > 0) {
        size_t size = (size_t)state.mapped * _PyPerfStub_SPACING;
        if (map_at(_PyPerf_Stubs.arena, size, MAP_FIXED) < 0) {
            return -1;
        }
    }
    else {
        if (!grow_details()) {
            return _PyPerf_Fail(ENOMEM, NULL, "");
        }
        if (place_arena() < 0) {
            return -1;
        }
        state.mapped = PIECE_STUBS;
        _PyPerfStubs_Forget();
    }
    state.mapped_by = _PyPerf_ProcessId();
    return 0;
}

// The bucket that holds a key, or else the empty one where it belongs.
static uint32_t *
bucket_for(uint64_t key)
{
    uint32_t mask = state.bucket_count - 1;
    uint32_t i = (uint32_t)(key >> 32) & mask;
    while (state.buckets[i] != 0 && details_of(state.buckets[i])->key != key) {
        i = (i + 1) & mask;
    }
    return &state.buckets[i];
}

static void
drop_buckets(void)
{
    if (state.bucket_count > 0) {
        munmap(state.buckets, state.bucket_count * sizeof(uint32_t));
        state.bucket_count = 0;
    }
}

// Not from malloc(), which would keep every outgrown table resident.
static bool
grow_buckets(void)
{
    uint32_t count = state.bucket_count ? 2 * state.bucket_count : 1024;
    void *buckets =
        mmap(NULL, count * sizeof(uint32_t), PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (buckets == MAP_FAILED) {
        return false;
    }
    drop_buckets();
    state.buckets = buckets;
    state.bucket_count = count;
    for (uint32_t i = number_of(_PyPerf_Stubs.blank) + 1; i < state.count;
         i++) {
        *bucket_for(details_of(i)->key) = i;
    }
    return true;
}

_PyPerfStub
_PyPerfStubs_Find(uint64_t key)
{
    uint32_t number = state.bucket_count ? *bucket_for(key) : 0;
    return number ? stub_of(number) : 0;
}

_PyPerfStub
_PyPerfStubs_Next(void)
{
    return stub_of(state.count);
}

bool
_PyPerfStubs_Reserve(uint32_t count)
{
    // One more is kept back, for _PyPerfStubs_Forget().
    uint32_t needed = state.count + count + 1;
    if (needed > state.mapped) {
        uintptr_t end = _PyPerfStub_Start(stub_of(state.mapped));
        if (needed > _PyPerfStub_LIMIT || !grow_details() ||
            map_at(end, PIECE_SIZE, 0) < 0) {
            return false;
        }
        state.mapped += PIECE_STUBS;
    }
    uint32_t keys = needed - number_of(_PyPerf_Stubs.blank);
    return keys <= state.bucket_count / 4 * 3 || grow_buckets();
}

void
_PyPerfStubs_Add(uint64_t key, int line)
{
    *details_of(state.count) = (Details){key, line};
    *bucket_for(key) = state.count++;
}

// Newest first, so that no key lies beyond the bucket that is emptied.
void
_PyPerfStubs_TakeBack(_PyPerfStub first)
{
    while (state.count > number_of(first)) {
        *bucket_for(details_of(--state.count)->key) = 0;
    }
}

_PyPerfStub
_PyPerfStubs_At(uintptr_t address)
{
    uintptr_t offset = address - _PyPerf_Stubs.arena;
    if (offset % _PyPerfStub_SPACING != 0 ||
        offset / _PyPerfStub_SPACING >= state.count) {
        return 0;
    }
    return stub_of((uint32_t)(offset / _PyPerfStub_SPACING));
}

int
_PyPerfStubs_Line(_PyPerfStub stub)
{
    return details_of(number_of(stub))->line;
}

void
_PyPerfStubs_Forget(void)
{
    if (state.count < state.mapped) {
        state.count++;
    }
    __atomic_store_n(&_PyPerf_Stubs.blank, stub_of(state.count - 1),
                     __ATOMIC_RELAXED);
    drop_buckets();
}
