// The jitdump, as the Linux kernel's jitdump-specification.txt lays it out.
// There is never a close record: samply would drop every name after it.

#include "pyconfig.h"

#include "pycore_perf_backend.h"

#include <elf.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "pycore_perf_stubs.h"
#include "pycore_perf_trampoline.h"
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
put_string(char *out, const char *text, size_t size)
{
    return _PyPerf_Put(_PyPerf_Put(out, text, size), "", 1);
}

static char *
put_lines(char *out, const _PyPerfEntry *entry, uint64_t now)
{
    // A table of lines ends at its last address, so one line takes two.
    uint64_t addresses[] = {entry->address, entry->address + entry->size};
    size_t count = sizeof(addresses) / sizeof(addresses[0]);
    size_t size =
        sizeof(DebugInfo) + count * (sizeof(Line) + entry->file_size + 1);
    DebugInfo info = {
        {DEBUG_INFO, (uint32_t)size, now}, entry->address, count};
    out = _PyPerf_Put(out, &info, sizeof(info));
    const char *file = entry->name + entry->name_size - entry->file_size;
    for (size_t i = 0; i < count; i++) {
        Line line = {addresses[i], entry->line > 0 ? entry->line : 1, 0};
        out = _PyPerf_Put(out, &line, sizeof(line));
        out = put_string(out, file, entry->file_size);
    }
    return out;
}

// A load, after the unwinding data that applies to it. The index must be
// unique in a file that outlives exec, as addresses in the arena are.
static char *
put_code(char *out, const _PyPerfEntry *entry, const void *code,
         uint64_t index, uint64_t now)
{
    static _PyPerfUnwindInfo data; // the same for every stub
    if (data.fde.code_size != entry->size) {
        data = _PyPerf_UnwindInfo((uint32_t)entry->size);
    }
    UnwindingInfo info = {
        .record = {UNWINDING_INFO, sizeof(info) + sizeof(data), now},
        .size = sizeof(data),
        .header_size = sizeof(data.header),
        .mapped_size = sizeof(data),
    };
    out = _PyPerf_Put(out, &info, sizeof(info));
    out = _PyPerf_Put(out, &data, sizeof(data));

    // Code belongs to the process, so to its first thread.
    size_t size = sizeof(CodeLoad) + entry->name_size + 1 + entry->size;
    uint32_t pid = (uint32_t)_PyPerf_ProcessId();
    CodeLoad load = {
        .record = {CODE_LOAD, (uint32_t)size, now},
        .pid = pid,
        .tid = pid,
        .vma = entry->address,
        .address = entry->address,
        .code_size = entry->size,
        .index = index,
    };
    out = _PyPerf_Put(out, &load, sizeof(load));
    out = put_string(out, entry->name, entry->name_size);
    return _PyPerf_Put(out, code, entry->size);
}

static char *
encode(char *out, const _PyPerfEntry *entry)
{
    // What the arena holds. Reading it there would fault its pages in.
    static const char code[_PyPerfStub_SIZE];
    uint64_t now = timestamp();
    if (entry->file_size > 0) {
        out = put_lines(out, entry, now);
    }
    return put_code(out, entry, code, entry->address, now);
}

// The trampoline's own CFI steps over the frame records. A load that covers
// it leads perf's DWARF mode, and nothing else, into them instead.
static int
begin(_PyPerfFile *file)
{
    static const char name[] = "_PyPerf_Trampoline";
    char buffer[sizeof(FileHeader) + sizeof(UnwindingInfo) +
                sizeof(_PyPerfUnwindInfo) + sizeof(CodeLoad) + sizeof(name) +
                _PyPerfTrampoline_CODE_SIZE];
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
    _PyPerfEntry trampoline = {
        .address = (uintptr_t)_PyPerf_Trampoline,
        .size = _PyPerfTrampoline_CODE_SIZE,
        .name = name,
        .name_size = sizeof(name) - 1,
    };
    out = put_code(out, &trampoline, (const void *)_PyPerf_Trampoline,
                   _PyPerf_Stubs.arena, now);
    return _PyPerfFile_Append(file, buffer, (size_t)(out - buffer));
}

static size_t
decode(const char *data, size_t size, _PyPerfEntry *entry)
{
    Record record;
    if (size < sizeof(record)) {
        return 0;
    }
    memcpy(&record, data, sizeof(record));
    if (record.id == MAGIC) {
        record.size = sizeof(FileHeader);
    }
    if (record.size < sizeof(record) || record.size > size) {
        return 0;
    }
    if (record.id == CODE_LOAD && record.size > sizeof(CodeLoad)) {
        CodeLoad load;
        memcpy(&load, data, sizeof(load));
        entry->address = load.address;
        entry->name = data + sizeof(load);
        entry->name_size = strnlen(entry->name, record.size - sizeof(load));
    }
    return record.size;
}

const _PyPerfBackend _PyPerf_JitdumpBackend = {
    .prefix = "jit-",
    .suffix = ".dump",
    .protection = PROT_READ | PROT_EXEC,
    .has_lines = true,
    .begin = begin,
    .encode = encode,
    .decode = decode,
};
