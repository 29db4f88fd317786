// A table from address ranges to names, and readers of the text and binary
// formats that fill one: perf maps, jitdumps and /proc/kallsyms.

#ifndef PERFPROF_SYMBOLS_H
#define PERFPROF_SYMBOLS_H

#include "records.h"

typedef struct {
    uint64_t start;
    uint64_t size; // 0 if it reaches to the next symbol
    size_t name;   // offset in the table's text
    uint32_t name_size;
    uint32_t line; // from a jitdump's table of lines, or 0
    // Of several symbols at one address, the highest rank wins.
    uint64_t rank;
} Symbol;

typedef struct {
    Symbol *items;
    size_t count, capacity;
    size_t sorted; // how many of the first items are in order
    char *text;
    size_t text_size, text_capacity;
} Symbols;

typedef enum {
    SYMBOLS_MAP,
    SYMBOLS_JITDUMP,
    SYMBOLS_KALLSYMS
} SymbolFormat;

// False if memory has run out. The name and its size are filled in.
bool symbols_add(Symbols *symbols, Symbol symbol, Bytes name);

// Reads the whole entries at the front of `input`, skipping bad ones. Returns
// how many bytes they were, or SIZE_MAX if memory has run out.
size_t symbols_read(Symbols *symbols, SymbolFormat format, Bytes input);

// The symbol that covers an address, or NULL.
const Symbol *symbols_find(Symbols *symbols, uint64_t address);

// The first line's entry of the Python function that `symbol` is a line of, or
// NULL if its stub has no lines. Such entries adjoin, and add up to an odd
// size.
const Symbol *symbols_first_line(const Symbols *symbols, const Symbol *symbol);

void symbols_clear(Symbols *symbols);

#endif
