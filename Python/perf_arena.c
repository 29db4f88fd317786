// The memory that stubs lie in.

#include "pyconfig.h"

#include "pycore_perf_arena.h"

#include <errno.h>
#include <sys/mman.h>
#include <time.h>

#include "pycore_perf_error.h"
#include "pycore_perf_lock.h"

// The arena grows in pieces, so that it takes little of an address space
// limit. A piece is a whole number of pages on every target.
#define PIECE_SIZE ((uint32_t)1 << 20)
#define ARENA_LIMIT ((uint32_t)1 << 30)
#define ALIGNMENT 16

uintptr_t _PyPerf_Arena;

static pid_t mapped_by;
static uint32_t mapped;
static uint32_t used;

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
            _PyPerf_Arena = address;
            return 0;
        }
    }
    return -1;
}

int
_PyPerfArena_Map(void)
{
    if (mapped_by == _PyPerf_ProcessId()) {
        return 0;
    }
    if (mapped > 0 ? map_at(_PyPerf_Arena, mapped, MAP_FIXED) < 0
                   : place_arena() < 0) {
        return -1;
    }
    mapped = mapped > 0 ? mapped : PIECE_SIZE;
    mapped_by = _PyPerf_ProcessId();
    return 0;
}

bool
_PyPerfArena_Take(uint32_t size, uint32_t *offset)
{
    uint32_t end = used + (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT +
                   _PyPerfStub_GAP;
    while (end > mapped) {
        if (mapped == ARENA_LIMIT ||
            map_at(_PyPerf_Arena + mapped, PIECE_SIZE, 0) < 0) {
            return false;
        }
        mapped += PIECE_SIZE;
    }
    *offset = used;
    used = end;
    return true;
}
