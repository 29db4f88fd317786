#include "records.h"

#include <string.h>

#define WORD sizeof(uint64_t)
#define BRANCH_ENTRY_WORDS 3

// Newer than some kernel headers.
#define FORMAT_LOST (1U << 4)
#define BRANCH_HW_INDEX (1U << 17)
#define BRANCH_COUNTERS (1U << 19)

// Reads on from the front. After an overrun, everything reads as zero.
typedef struct {
    Bytes rest;
    bool failed;
} Cursor;

static Bytes
take(Cursor *cursor, uint64_t count, size_t size)
{
    if (count > cursor->rest.size / size) {
        *cursor = (Cursor){.failed = true};
        return (Bytes){0};
    }
    Bytes taken = {cursor->rest.data, count * size};
    if (count > 0) {
        cursor->rest.data += taken.size;
        cursor->rest.size -= taken.size;
    }
    return taken;
}

static uint64_t
take_word(Cursor *cursor)
{
    Bytes word = take(cursor, 1, WORD);
    return word.size ? load64(word.data) : 0;
}

static uint64_t
take_field(Cursor *cursor, const Format *format, uint64_t field)
{
    return format->sample_type & field ? take_word(cursor) : 0;
}

static size_t
count_of(uint64_t flags, uint64_t wanted)
{
    return (size_t)__builtin_popcountll(flags & wanted);
}

Format
format_from(Bytes attribute, bool is_shown)
{
    struct perf_event_attr known = {0};
    memcpy(&known, attribute.data,
           attribute.size < sizeof(known) ? attribute.size : sizeof(known));
    return (Format){known.sample_type,        known.read_format,
                    known.branch_sample_type, known.sample_regs_user,
                    known.sample_id_all,      is_shown};
}

bool
formats_add(Formats *formats, Format format, Bytes ids)
{
    if (formats->count++ == 0) {
        formats->first = format;
        formats->by_id.value_size = sizeof(Format);
    }
    for (size_t at = 0; at + WORD <= ids.size; at += WORD) {
        Format *slot = hashmap_insert(&formats->by_id, load64(ids.data + at));
        if (slot == NULL) {
            return false;
        }
        *slot = format;
    }
    return true;
}

// Every event of a recording has its ID at the same place in a record.
static const Format *
format_of(const Formats *formats, uint32_t type, Bytes body)
{
    uint64_t fields = formats->first.sample_type;
    bool is_sample = type == PERF_RECORD_SAMPLE;
    if (formats->count < 2 || (!is_sample && !formats->first.has_trailer) ||
        !(fields & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER))) {
        return &formats->first;
    }
    uint64_t before =
        PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
    uint64_t after = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    size_t others = fields & PERF_SAMPLE_IDENTIFIER
                        ? 0
                        : count_of(fields, is_sample ? before : after);
    if ((others + 1) * WORD > body.size) {
        return &formats->first;
    }
    size_t at = is_sample ? others * WORD : body.size - (others + 1) * WORD;
    const Format *found =
        hashmap_find(&formats->by_id, load64(body.data + at));
    return found ? found : &formats->first;
}

static void
take_thread_and_time(Cursor *cursor, const Format *format, Record *record)
{
    uint64_t ids = take_field(cursor, format, PERF_SAMPLE_TID);
    record->pid = (uint32_t)ids;
    record->tid = (uint32_t)(ids >> 32);
    record->time = take_field(cursor, format, PERF_SAMPLE_TIME);
}

static void
skip_counters(Cursor *cursor, uint64_t flags)
{
    uint64_t count = flags & PERF_FORMAT_GROUP ? take_word(cursor) : 1;
    uint64_t times =
        PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    take(cursor, count_of(flags, times), WORD);
    take(cursor, count,
         WORD * (1 + count_of(flags, PERF_FORMAT_ID | FORMAT_LOST)));
}

static void
skip_branches(Cursor *cursor, uint64_t flags)
{
    uint64_t count = take_word(cursor);
    take(cursor, count_of(flags, BRANCH_HW_INDEX), WORD);
    take(cursor, count,
         WORD * (BRANCH_ENTRY_WORDS + count_of(flags, BRANCH_COUNTERS)));
}

static uint64_t
register_in(Bytes values, uint64_t mask, int number)
{
    uint64_t bit = 1ULL << number;
    return mask & bit ? load64(values.data + WORD * count_of(mask, bit - 1))
                      : 0;
}

static void
take_registers(Cursor *cursor, uint64_t mask, Record *record)
{
    uint64_t abi = take_word(cursor);
    Bytes values = take(cursor, abi ? count_of(mask, ~0ULL) : 0, WORD);
    record->has_registers = values.size > 0;
    if (record->has_registers) {
        record->registers =
            (Registers){register_in(values, mask, REGISTER_PC),
                        register_in(values, mask, REGISTER_SP),
                        register_in(values, mask, REGISTER_FP),
                        register_in(values, mask, REGISTER_LR)};
    }
}

static void
take_stack(Cursor *cursor, Record *record)
{
    record->stack = take(cursor, take_word(cursor), 1);
    uint64_t copied = record->stack.size ? take_word(cursor) : 0;
    cursor->failed |= copied > record->stack.size;
    record->stack_is_full = copied == record->stack.size;
    record->stack.size = cursor->failed ? 0 : copied;
}

static bool
decode_sample(const Format *format, Bytes body, Record *record)
{
    Cursor cursor = {.rest = body};
    uint64_t fields = format->sample_type;
    take(&cursor, count_of(fields, PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP),
         WORD);
    take_thread_and_time(&cursor, format, record);
    uint64_t unused = PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
                      PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    take(&cursor, count_of(fields, unused), WORD);
    record->period = take_field(&cursor, format, PERF_SAMPLE_PERIOD);
    if (fields & PERF_SAMPLE_READ) {
        skip_counters(&cursor, format->read_format);
    }
    if (fields & PERF_SAMPLE_CALLCHAIN) {
        record->chain = take(&cursor, take_word(&cursor), WORD);
    }
    if (fields & PERF_SAMPLE_RAW) {
        Bytes size = take(&cursor, 1, sizeof(uint32_t));
        take(&cursor, size.size ? load32(size.data) : 0, 1);
    }
    if (fields & PERF_SAMPLE_BRANCH_STACK) {
        skip_branches(&cursor, format->branch_type);
    }
    if (fields & PERF_SAMPLE_REGS_USER) {
        take_registers(&cursor, format->registers, record);
    }
    if (fields & PERF_SAMPLE_STACK_USER) {
        take_stack(&cursor, record);
    }
    return !cursor.failed;
}

static bool
decode_other(const Format *format, Bytes body, Record *record)
{
    uint64_t trailer = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                       PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |
                       PERF_SAMPLE_IDENTIFIER;
    size_t size = format->has_trailer
                      ? WORD * count_of(format->sample_type, trailer)
                      : 0;
    if (size > body.size) {
        return false;
    }
    record->body = (Bytes){body.data, body.size - size};
    Cursor cursor = {.rest = {body.data + record->body.size, size}};
    take_thread_and_time(&cursor, format, record);
    return true;
}

bool
record_decode(const Formats *formats, Bytes bytes, Record *record)
{
    struct perf_event_header header;
    if (bytes.size < sizeof(header) || formats->count == 0) {
        return false;
    }
    memcpy(&header, bytes.data, sizeof(header));
    Bytes body = {bytes.data + sizeof(header), bytes.size - sizeof(header)};
    const Format *format = format_of(formats, header.type, body);
    *record = (Record){.type = header.type,
                       .misc = header.misc,
                       .is_shown = format->is_shown};
    return header.type == PERF_RECORD_SAMPLE
               ? decode_sample(format, body, record)
               : decode_other(format, body, record);
}
