// The jitdump, as the Linux kernel's jitdump-specification.txt lays it out.
// There is never a close record: samply would drop every name after it.

#include "pyconfig.h"

#include "pycore_perf_backend.h"

#include <elf.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "pycore_perf_arena.h"
#include "pycore_perf_asm.h"
#include "pycore_perf_lock.h"
#include "pycore_perf_unwind.h"

#if defined(__x86_64__)
#  define ELF_MACHINE EM_X86_64
#elif defined(__aarch64__)
#  define ELF_MACHINE EM_AARCH64
#endif

#define MAGIC 0x4A695444

enum {
    CODE_LOAD = 0,
    DEBUG_INFO = 2,
    UNWINDING_INFO = 4
};

typedef struct {
    uint32_t magic, version, size, machine, padding, pid;
    uint64_t timestamp, flags;
} FileHeader;

typedef struct {
    uint32_t id, size;
    uint64_t timestamp;
} Record;

typedef struct {
    Record record;
    uint32_t pid, tid;
    uint64_t vma, address, code_size, index;
} CodeLoad; // then the name, a NUL and the code

typedef struct {
    Record record;
    uint64_t address, count;
} DebugInfo; // then the lines

typedef struct {
    uint64_t address;
    uint32_t line, discriminator;
} Line; // then the file name and a NUL

typedef struct {
    Record record;
    uint64_t size, header_size, mapped_size;
} UnwindingInfo; // then the data

_Static_assert(sizeof(FileHeader) == 40 && sizeof(CodeLoad) == 56 &&
                   sizeof(DebugInfo) == 32 && sizeof(Line) == 16 &&
                   sizeof(UnwindingInfo) == 40,
               "sizes on the wire");

// The clock of `perf record -k1`.
static uint64_t
timestamp(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static char *
put_line(char *out, const _PyPerfEntry *entry, size_t offset, int number)
{
    Line line = {entry->address + offset, number > 0 ? number : 1, 0};
    out = _PyPerf_Put(out, &line, sizeof(line));
    out = _PyPerf_Put(out, entry->file.data, entry->file.size);
    return _PyPerf_Put(out, "", 1);
}

static char *
put_lines(char *start, const _PyPerfEntry *entry, uint64_t now)
{
    _PyPerfRun whole = {(uint32_t)entry->size, entry->line};
    const _PyPerfRun *runs = entry->run_count ? entry->runs : &whole;
    size_t count = entry->run_count ? entry->run_count : 1;
    char *out = start + sizeof(DebugInfo);
    for (size_t i = 0; i < count; i++) {
        out = put_line(out, entry, i ? runs[i - 1].end : 0, runs[i].line);
    }
    // A table of lines ends at its last address.
    out = put_line(out, entry, entry->size, runs[count - 1].line);
    DebugInfo info = {
        {DEBUG_INFO, (uint32_t)(out - start), now}, entry->address, count + 1};
    _PyPerf_Put(start, &info, sizeof(info));
    return out;
}

// Writes the unwinding data that applies to the next load.
static char *
put_unwinding(char *out, size_t code_size, uint64_t now)
{
    static _PyPerfUnwindInfo data; // the same for stubs of one size
    if (data.fde.code_size != code_size) {
        data = _PyPerf_UnwindInfo((uint32_t)code_size);
    }
    UnwindingInfo info = {
        .record = {UNWINDING_INFO, sizeof(info) + sizeof(data), now},
        .size = sizeof(data),
        .header_size = sizeof(data.header),
        .mapped_size = sizeof(data),
    };
    out = _PyPerf_Put(out, &info, sizeof(info));
    return _PyPerf_Put(out, &data, sizeof(data));
}

// Fills in the head of a load whose name and code end at `end`. The index must
// be unique in a file that outlives exec, as addresses in the arena are.
static char *
finish_load(char *start, char *end, uintptr_t address, size_t code_size,
            uint64_t index, uint64_t now)
{
    // Code belongs to the process, so to its first thread.
    uint32_t pid = (uint32_t)_PyPerf_ProcessId();
    CodeLoad load = {
        .record = {CODE_LOAD, (uint32_t)(end - start), now},
        .pid = pid,
        .tid = pid,
        .vma = address,
        .address = address,
        .code_size = code_size,
        .index = index,
    };
    _PyPerf_Put(start, &load, sizeof(load));
    return end;
}

static char *
encode(char *out, const _PyPerfEntry *entry)
{
    uint64_t now = timestamp();
    if (entry->file.size > 0) {
        out = put_lines(out, entry, now);
    }
    char *load = put_unwinding(out, entry->size, now);
    out = _PyPerf_PutName(load + sizeof(CodeLoad), entry);
    // The name's NUL, and what the arena holds.
    memset(out, 0, 1 + entry->size);
    return finish_load(load, out + 1 + entry->size, entry->address,
                       entry->size, entry->address, now);
}

// The trampoline's own CFI steps over the frame records. A load that covers
// it leads perf's DWARF mode, and nothing else, into them instead.
static int
begin(_PyPerfFile *file)
{
    static const char name[] = "_PyPerf_Trampoline";
    static char buffer[sizeof(FileHeader) + sizeof(UnwindingInfo) +
                       sizeof(_PyPerfUnwindInfo) + sizeof(CodeLoad) +
                       sizeof(name) + _PyPerfTrampoline_CODE_SIZE];
    char *out = buffer;
    uint64_t now = timestamp();
    if (file->size == 0) {
        FileHeader header = {
            .magic = MAGIC,
            .version = 1,
            .size = sizeof(header),
            .machine = ELF_MACHINE,
            .pid = (uint32_t)file->pid,
            .timestamp = now,
        };
        out = _PyPerf_Put(out, &header, sizeof(header));
    }
    const size_t size = _PyPerfTrampoline_CODE_SIZE;
    char *load = put_unwinding(out, size, now);
    out = _PyPerf_Put(load + sizeof(CodeLoad), name, sizeof(name));
    out = _PyPerf_Put(out, (const void *)_PyPerf_Trampoline, size);
    finish_load(load, out, (uintptr_t)_PyPerf_Trampoline, size,
                _PyPerf_Arena - 1, now);
    return _PyPerfFile_Append(file, buffer, (size_t)(out - buffer));
}

const _PyPerfBackend _PyPerf_JitdumpBackend = {
    .prefix = "jit-",
    .suffix = ".dump",
    .protection = PROT_READ | PROT_EXEC,
    .has_lines = true,
    .begin = begin,
    .encode = encode,
};
