// libFuzzer's entry to the C that reads untrusted bytes: records, stacks, perf
// maps, jitdumps and kallsyms. The first byte of an input chooses the reader.

#include <stdlib.h>
#include <string.h>

#include "queue.h"
#include "spaces.h"
#include "symbols.h"
#include "walk.h"

#define STACK_START 0x10000
#define CODES 16

static Walk walk;
// What the code at each address is like. The input decides.
static Code codes[CODES];
static volatile uint8_t sink;

static void
take(Bytes *input, void *into, size_t size)
{
    size_t taken = size < input->size ? size : input->size;
    memset(into, 0, size);
    memcpy(into, input->data, taken);
    input->data += taken;
    input->size -= taken;
}

static void
touch(Bytes bytes)
{
    if (bytes.size > 0) {
        sink = bytes.data[0] + bytes.data[bytes.size - 1];
    }
}

static bool
find_code(void *context, uint64_t address, Code *code)
{
    *code = codes[address % CODES];
    return address % CODES != 0;
}

static uint32_t
kernel_frame(void *context, uint64_t address)
{
    return RESERVED_FRAMES;
}

static bool
find_splice(void *context, Loop loop, Splice *splice)
{
    static const uint32_t frames[MAX_DEPTH];
    *splice = (Splice){frames, codes[0].frame % MAX_DEPTH, codes[1].frame,
                       codes[2].frame & 1};
    return codes[0].flags & 1;
}

static bool
handle(void *context, const Record *record)
{
    static const Resolver resolver = {NULL, find_code, kernel_frame,
                                      find_splice};
    touch(record->body);
    touch(record->chain);
    touch(record->stack);
    if (record->type == PERF_RECORD_SAMPLE) {
        walk_sample(record, &resolver, &walk);
        if (walk.count > MAX_DEPTH) {
            abort();
        }
    }
    return true;
}

static void
read_records(Bytes input)
{
    uint8_t attribute[sizeof(struct perf_event_attr)];
    uint8_t id[sizeof(uint64_t)];
    Formats formats = {0};
    uint8_t count;
    take(&input, &count, 1);
    for (int i = 0; i <= count % 2; i++) {
        take(&input, attribute, sizeof(attribute));
        take(&input, id, sizeof(id));
        Format format =
            format_from((Bytes){attribute, sizeof(attribute)}, i == 0);
        formats_add(&formats, format, (Bytes){id, sizeof(id)});
    }
    Queue queue = {0};
    size_t taken;
    queue_feed(&queue, &formats, input, &taken);
    queue_release(&queue, queue.latest / 2, handle, NULL);
    queue_release(&queue, UINT64_MAX, handle, NULL);
    queue_clear(&queue);
    hashmap_clear(&formats.by_id);
}

// Random words would never point into the stack, so each is made from 16 bits.
static void
walk_stack(Bytes input)
{
    uint16_t small[4];
    take(&input, small, sizeof(small));
    size_t count = input.size / sizeof(uint16_t);
    uint64_t *stack = calloc(count * sizeof(uint64_t) + 1, 1);
    for (size_t i = 0; i < count; i++) {
        uint16_t word;
        take(&input, &word, sizeof(word));
        stack[i] = word ? STACK_START + word : 0;
    }
    Record sample = {
        .type = PERF_RECORD_SAMPLE,
        .has_registers = true,
        .registers = {small[0], STACK_START, STACK_START + small[1], small[2]},
        .stack = {(const uint8_t *)stack, count * sizeof(uint64_t)},
        .stack_is_full = small[3] & 1};
    handle(NULL, &sample);
    free(stack);
}

static void
read_symbols(SymbolFormat format, Bytes input)
{
    uint64_t address;
    take(&input, &address, sizeof(address));
    Symbols symbols = {0};
    size_t used = symbols_read(&symbols, format, input);
    if (used > input.size && used != SIZE_MAX) {
        abort();
    }
    symbols_find(&symbols, address);
    for (size_t i = 0; i < symbols.count; i++) {
        const Symbol *found = symbols_find(&symbols, symbols.items[i].start);
        if (found != NULL && found->name_size > 0) {
            touch((Bytes){(uint8_t *)symbols.text + found->name,
                          found->name_size});
            symbols_first_line(&symbols, found);
        }
    }
    symbols_clear(&symbols);
}

static void
map_ranges(Bytes input)
{
    Space space = {0};
    while (input.size > 0) {
        uint8_t ends[2];
        take(&input, ends, sizeof(ends));
        space_map(&space, (Mapping){.start = ends[0], .end = ends[1]});
        if (ends[0] < ends[1] && space_find(&space, ends[0])->end != ends[1]) {
            abort();
        }
    }
    space_clear(&space);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Bytes input = {data, size};
    uint8_t reader;
    take(&input, &reader, 1);
    reader %= 6;
    if (reader <= SYMBOLS_KALLSYMS) {
        read_symbols(reader, input);
    }
    else if (reader == 3) {
        map_ranges(input);
    }
    else {
        take(&input, codes, sizeof(codes));
        (reader == 4 ? read_records : walk_stack)(input);
    }
    return 0;
}
