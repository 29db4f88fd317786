// An ELF file's symbols and unwinding rules, as libdw reads them.

#ifndef PERFPROF_BINARY_H
#define PERFPROF_BINARY_H

#include <elfutils/libdw.h>

#include "rule.h"
#include "symbols.h"

// Everything is read when it is opened, so the file may then change or go.
// Positions are offsets in the file, as a mapping gives them.
typedef struct {
    Elf *elf;
    Dwarf_CFI *eh_frame;
    Dwarf *dwarf; // only if there is a .debug_frame
    GElf_Phdr *segments;
    size_t segment_count;
    Symbols symbols;  // the functions, by virtual address
    uint64_t control; // address of cpython-perf's _PyPerf_Remote, or 0
} Binary;

// False if it is no ELF file for this machine. Does not keep the descriptor.
bool binary_open(Binary *binary, int descriptor);

// Adds the symbols of the binary itself, or of its separate debug file.
void binary_read_symbols(Binary *binary, int descriptor);

// The file's GNU build ID, which may be empty.
Bytes binary_build_id(const Binary *binary);

// The name of its separate debug file, or NULL.
const char *binary_debug_link(const Binary *binary);

// False if no loadable segment holds the offset.
bool binary_address(const Binary *binary, uint64_t offset, uint64_t *address);

Rule binary_rule(const Binary *binary, uint64_t address);

// Whether most functions that make calls have no frame pointer.
bool binary_lacks_frame_pointers(const Binary *binary);

void binary_close(Binary *binary);

#endif
