#include "symbols.h"

#include <stdlib.h>
#include <string.h>

#define LONGEST_NAME 4096

#define JITDUMP_MAGIC 0x4A695444
#define JITDUMP_LOAD 0
#define JITDUMP_LINES 2
// Sizes and offsets in the records, from the jitdump specification.
#define RECORD_HEAD 16
#define LOAD_ADDRESS 32
#define LOAD_SIZE 40
#define LOAD_NAME 56
#define LINES_ADDRESS 16
#define LINES_ROWS 32
#define ROW_LINE 8
#define ROW_FILE 16

static bool
append(Symbols *symbols, Symbol symbol)
{
    if (!array_reserve(&symbols->items, &symbols->capacity, symbols->count,
                       sizeof(Symbol))) {
        return false;
    }
    size_t count = symbols->count++;
    symbols->items[count] = symbol;
    if (symbols->sorted == count &&
        (count == 0 || symbols->items[count - 1].start < symbol.start)) {
        symbols->sorted++;
    }
    return true;
}

bool
symbols_add(Symbols *symbols, Symbol symbol, Bytes name)
{
    symbol.name = symbols->text_size;
    symbol.name_size = name.size < LONGEST_NAME ? name.size : LONGEST_NAME;
    if (!array_reserve(&symbols->text, &symbols->text_capacity,
                       symbols->text_size + symbol.name_size, 1)) {
        return false;
    }
    memcpy(symbols->text + symbol.name, name.data, symbol.name_size);
    symbols->text_size += symbol.name_size;
    return append(symbols, symbol);
}

static void
skip(Bytes *bytes, size_t count)
{
    bytes->data += count;
    bytes->size -= count;
}

// Reads a hexadecimal number and the one separator after it.
static bool
take_hex(Bytes *line, uint64_t *value)
{
    if (line->size > 2 && memcmp(line->data, "0x", 2) == 0) {
        skip(line, 2);
    }
    size_t count = 0;
    for (*value = 0; count < line->size; count++) {
        unsigned decimal = line->data[count] - (unsigned)'0';
        unsigned letter = (line->data[count] | 0x20) - (unsigned)'a';
        if (decimal > 9 && letter > 5) {
            break;
        }
        *value = *value << 4 | (decimal <= 9 ? decimal : letter + 10);
    }
    if (count == 0 || count + 1 >= line->size) {
        return false;
    }
    skip(line, count + 1);
    return true;
}

// In a map, the entry that was written last wins.
static bool
read_map_line(Symbols *symbols, Bytes line)
{
    Symbol symbol = {.rank = symbols->text_size};
    line.size -= line.size > 0 && line.data[line.size - 1] == '\r';
    return !take_hex(&line, &symbol.start) || !take_hex(&line, &symbol.size) ||
           symbol.size == 0 || symbols_add(symbols, symbol, line);
}

// "ADDRESS TYPE NAME", and for a module's symbol a tab and the module.
static bool
read_kallsyms_line(Symbols *symbols, Bytes line)
{
    Symbol symbol = {.rank = symbols->text_size};
    if (!take_hex(&line, &symbol.start) || symbol.start == 0 ||
        line.size < 3 ||
        ((line.data[0] | 0x20) != 't' && (line.data[0] | 0x20) != 'w')) {
        return true;
    }
    skip(&line, 2);
    const uint8_t *tab = memchr(line.data, '\t', line.size);
    line.size = tab ? (size_t)(tab - line.data) : line.size;
    return symbols_add(symbols, symbol, line);
}

static size_t
read_lines(Symbols *symbols, Bytes input, bool (*read_line)(Symbols *, Bytes))
{
    size_t done = 0;
    for (const uint8_t *end;
         done < input.size &&
         (end = memchr(input.data + done, '\n', input.size - done)) != NULL;) {
        Bytes line = {input.data + done, (size_t)(end - input.data) - done};
        if (!read_line(symbols, line)) {
            return SIZE_MAX;
        }
        done += line.size + 1;
    }
    return done;
}

// Cuts the last symbol into one for each row of its table of lines.
static bool
split_by_line(Symbols *symbols, Bytes rows)
{
    while (rows.size > ROW_FILE) {
        Symbol *last = &symbols->items[symbols->count - 1];
        uint64_t offset = load64(rows.data) - last->start;
        Symbol next = *last;
        next.line = load32(rows.data + ROW_LINE);
        if (offset == 0) {
            last->line = next.line;
        }
        else if (offset < last->size) {
            next.start += offset;
            next.size -= offset;
            last->size = offset;
            if (!append(symbols, next)) {
                return false;
            }
        }
        skip(&rows, ROW_FILE);
        const uint8_t *end = memchr(rows.data, 0, rows.size);
        skip(&rows, end ? (size_t)(end - rows.data) + 1 : rows.size);
    }
    return true;
}

static bool
read_load(Symbols *symbols, Bytes record, Bytes lines)
{
    Symbol symbol = {.start = load64(record.data + LOAD_ADDRESS),
                     .size = load64(record.data + LOAD_SIZE),
                     .rank = symbols->text_size};
    skip(&record, LOAD_NAME);
    record.size = strnlen((const char *)record.data, record.size);
    if (symbol.size == 0) {
        return true;
    }
    if (!symbols_add(symbols, symbol, record)) {
        return false;
    }
    if (lines.size < LINES_ROWS ||
        load64(lines.data + LINES_ADDRESS) != symbol.start) {
        return true;
    }
    skip(&lines, LINES_ROWS);
    return split_by_line(symbols, lines);
}

// A table of lines applies to the next load, so the two are taken together.
static size_t
read_jitdump(Symbols *symbols, Bytes input)
{
    size_t done = 0;
    Bytes lines = {0};
    for (size_t at = 0; input.size - at >= RECORD_HEAD;) {
        const uint8_t *start = input.data + at;
        uint32_t type = load32(start);
        Bytes record = {start,
                        load32(start + (type == JITDUMP_MAGIC ? 8 : 4))};
        if (record.size < RECORD_HEAD || record.size > input.size - at) {
            break;
        }
        at += record.size;
        if (type == JITDUMP_LINES) {
            lines = record;
        }
        else if (type == JITDUMP_LOAD && record.size > LOAD_NAME) {
            if (!read_load(symbols, record, lines)) {
                return SIZE_MAX;
            }
            lines.size = 0;
        }
        done = lines.size == 0 ? at : done;
    }
    return done;
}

size_t
symbols_read(Symbols *symbols, SymbolFormat format, Bytes input)
{
    if (format == SYMBOLS_JITDUMP) {
        return read_jitdump(symbols, input);
    }
    return read_lines(symbols, input,
                      format == SYMBOLS_MAP ? read_map_line
                                            : read_kallsyms_line);
}

static int
compare(const void *first, const void *second)
{
    const Symbol *a = first;
    const Symbol *b = second;
    if (a->start != b->start) {
        return a->start < b->start ? -1 : 1;
    }
    return (a->rank < b->rank) - (a->rank > b->rank);
}

// Keeps one symbol for each address.
static void
sort(Symbols *symbols)
{
    qsort(symbols->items, symbols->count, sizeof(Symbol), compare);
    size_t kept = 1;
    for (size_t i = 1; i < symbols->count; i++) {
        if (symbols->items[i].start != symbols->items[kept - 1].start) {
            symbols->items[kept++] = symbols->items[i];
        }
    }
    symbols->sorted = symbols->count = kept;
}

const Symbol *
symbols_find(Symbols *symbols, uint64_t address)
{
    if (symbols->sorted < symbols->count) {
        sort(symbols);
    }
    size_t low = 0;
    for (size_t high = symbols->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (symbols->items[middle].start <= address) {
            low = middle + 1;
        }
        else {
            high = middle;
        }
    }
    const Symbol *symbol = low > 0 ? &symbols->items[low - 1] : NULL;
    bool covers = symbol && (symbol->size == 0 ||
                             address - symbol->start < symbol->size);
    return covers ? symbol : NULL;
}

static bool
adjoins_next(const Symbol *symbol)
{
    return symbol->start + symbol->size == symbol[1].start;
}

const Symbol *
symbols_first_line(const Symbols *symbols, const Symbol *symbol)
{
    const Symbol *first = symbol;
    const Symbol *last = symbol;
    while (first > symbols->items && adjoins_next(first - 1)) {
        first--;
    }
    while (last + 1 < symbols->items + symbols->count && adjoins_next(last)) {
        last++;
    }
    return (last->start + last->size - first->start) % 2 ? first : NULL;
}

void
symbols_clear(Symbols *symbols)
{
    free(symbols->items);
    free(symbols->text);
    *symbols = (Symbols){0};
}
