#include "binary.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pycore_perf_remote.h"

// DWARF's numbers for the registers.
#if defined(__x86_64__)
#  define MACHINE EM_X86_64
#  define DWARF_FP 6
#  define DWARF_SP 7
#else
#  define MACHINE EM_AARCH64
#  define DWARF_FP 29
#  define DWARF_SP 31
#endif

#define MOST_SEGMENTS 1024
#define ENOUGH_RULES 20000

static bool
has_debug_frame(Elf *elf)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0) {
        return false;
    }
    GElf_Shdr header;
    for (Elf_Scn *at = NULL; (at = elf_nextscn(elf, at)) != NULL;) {
        const char *name = gelf_getshdr(at, &header)
                               ? elf_strptr(elf, names, header.sh_name)
                               : NULL;
        if (name != NULL && strcmp(name, ".debug_frame") == 0) {
            return true;
        }
    }
    return false;
}

static bool
read_segments(Binary *binary)
{
    size_t count;
    if (elf_getphdrnum(binary->elf, &count) != 0 || count > MOST_SEGMENTS ||
        (binary->segments = calloc(count + 1, sizeof(GElf_Phdr))) == NULL) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr *next = &binary->segments[binary->segment_count];
        if (gelf_getphdr(binary->elf, (int)i, next) &&
            next->p_type == PT_LOAD) {
            binary->segment_count++;
        }
    }
    return true;
}

bool
binary_open(Binary *binary, int descriptor)
{
    elf_version(EV_CURRENT);
    // Read and not mapped, or truncating the file would raise SIGBUS.
    *binary = (Binary){.elf = elf_begin(descriptor, ELF_C_READ, NULL)};
    GElf_Ehdr header;
    if (binary->elf == NULL || gelf_getehdr(binary->elf, &header) == NULL ||
        header.e_machine != MACHINE || !read_segments(binary)) {
        binary_close(binary);
        return false;
    }
    binary->eh_frame = dwarf_getcfi_elf(binary->elf);
    if (has_debug_frame(binary->elf)) {
        binary->dwarf = dwarf_begin_elf(binary->elf, DWARF_C_READ, NULL);
    }
    // These load the sections that they need, while that is still possible.
    (void)binary_build_id(binary);
    (void)binary_debug_link(binary);
    elf_cntl(binary->elf, ELF_C_FDDONE);
    return true;
}

// Of several names for one function, people know the public, plain one.
static uint64_t
rank_of(const GElf_Sym *symbol, const char *name)
{
    uint64_t is_public = GELF_ST_BIND(symbol->st_info) != STB_LOCAL;
    uint64_t plainness = 255 - (strspn(name, "_") & 255);
    return (uint64_t)(symbol->st_size > 0) << 48 | plainness << 40 |
           is_public << 32 | (UINT32_MAX - (uint32_t)strlen(name));
}

// A public symbol without a size, as assembly often has, reaches to the next
// one but no further than its section.
static void
add_symbols(Binary *binary, Dwfl_Module *module)
{
    int count = dwfl_module_getsymtab(module);
    for (int i = 1; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        GElf_Word index;
        Elf *elf;
        const char *name = dwfl_module_getsym_info(
            module, i, &symbol, &address, &index, &elf, NULL);
        GElf_Shdr section;
        if (name == NULL || index == SHN_UNDEF ||
            !gelf_getshdr(elf_getscn(elf, index), &section)) {
            continue;
        }
        int type = GELF_ST_TYPE(symbol.st_info);
        if (type == STT_FUNC || type == STT_GNU_IFUNC) {
            uint64_t rest =
                section.sh_addr + section.sh_size - symbol.st_value;
            Symbol entry = {.start = address,
                            .size = symbol.st_size ? symbol.st_size : rest,
                            .rank = rank_of(&symbol, name)};
            Bytes text = {(const uint8_t *)name, strlen(name)};
            if (symbol.st_size > 0 ||
                GELF_ST_BIND(symbol.st_info) != STB_LOCAL) {
                symbols_add(&binary->symbols, entry, text);
            }
        }
        else if (strcmp(name, _PyPerfRemote_SYMBOL) == 0) {
            binary->control = address;
        }
    }
}

// The caller finds debug files. libdw's own search may ask a server.
static int
find_no_debug_file(Dwfl_Module *module, void **data, const char *name,
                   Dwarf_Addr base, const char *file, const char *link,
                   GElf_Word crc, char **found)
{
    return -1;
}

void
binary_read_symbols(Binary *binary, int descriptor)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo =
                                                 find_no_debug_file};
    Dwfl *session = dwfl_begin(&callbacks);
    int copy = session ? dup(descriptor) : -1;
    // On success, the session takes the descriptor over.
    Dwfl_Module *module =
        copy < 0 ? NULL : dwfl_report_elf(session, "", "", copy, 0, true);
    if (module != NULL) {
        dwfl_report_end(session, NULL, NULL);
        add_symbols(binary, module);
    }
    else if (copy >= 0) {
        close(copy);
    }
    dwfl_end(session);
}

Bytes
binary_build_id(const Binary *binary)
{
    const void *bits = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(binary->elf, &bits);
    return (Bytes){bits, size > 0 ? (size_t)size : 0};
}

const char *
binary_debug_link(const Binary *binary)
{
    GElf_Word crc;
    return dwelf_elf_gnu_debuglink(binary->elf, &crc);
}

// A mapping starts at a page's edge, so segments can share one in the file.
bool
binary_address(const Binary *binary, uint64_t offset, uint64_t *address)
{
    for (size_t i = 0; i < binary->segment_count; i++) {
        const GElf_Phdr *segment = &binary->segments[i];
        if ((segment->p_flags & PF_X) &&
            offset - segment->p_offset < segment->p_filesz) {
            *address = offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}

static Place
place_of(Base base, Dwarf_Word offset)
{
    int64_t value = (int64_t)offset;
    return (Place){(int32_t)value,
                   value == (int32_t)value ? base : FROM_NOWHERE};
}

static Place
register_place(const Dwarf_Op *op)
{
    bool is_long = op->atom == DW_OP_bregx;
    if (!is_long && (op->atom < DW_OP_breg0 || op->atom > DW_OP_breg31)) {
        return (Place){0};
    }
    Dwarf_Word number =
        is_long ? op->number : (Dwarf_Word)op->atom - DW_OP_breg0;
    Base base = number == DWARF_SP   ? FROM_SP
                : number == DWARF_FP ? FROM_FP
                                     : FROM_NOWHERE;
    return place_of(base, is_long ? op->number2 : op->number);
}

// Knows a register plus an offset, the same with a load and an addend, and the
// linker's expression for a PLT, whose entries push a word 11 bytes in.
static void
read_cfa(Dwarf_Frame *frame, uint64_t address, Rule *rule)
{
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_frame_cfa(frame, &ops, &count) != 0 || count == 0) {
        return;
    }
    Place place = register_place(&ops[0]);
    if (count == 9 && ops[5].atom == DW_OP_ge) {
        place.offset +=
            (address & 15) >= ops[4].atom - DW_OP_lit0 + 0U ? 8 : 0;
    }
    else if (count > 1) {
        bool adds = count == 3 && ops[2].atom == DW_OP_plus_uconst &&
                    ops[2].number <= INT16_MAX;
        if (ops[1].atom != DW_OP_deref || (count > 2 && !adds)) {
            return;
        }
        rule->cfa_is_indirect = true;
        rule->cfa_addend = (int16_t)(adds ? ops[2].number : 0);
    }
    rule->cfa = place;
}

// `unsaved` is what it means when the register is neither saved nor kept.
static Place
read_register(Dwarf_Frame *frame, int number, Base unsaved)
{
    Dwarf_Op memory[3];
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_frame_register(frame, number, memory, &ops, &count) != 0) {
        return (Place){0};
    }
    if (count == 0) {
        return (Place){.base = ops == NULL ? UNCHANGED : unsaved};
    }
    if (ops[0].atom != DW_OP_call_frame_cfa) {
        return count == 1 ? register_place(&ops[0]) : (Place){0};
    }
    if (count == 1 || (count == 2 && ops[1].atom == DW_OP_plus_uconst)) {
        return place_of(FROM_CFA, count == 2 ? ops[1].number : 0);
    }
    return count == 2 ? register_place(&ops[1]) : (Place){0};
}

// Sets *end, if that is not NULL, to where the rule stops applying.
static Rule
read_rule(const Binary *binary, uint64_t address, uint64_t *end)
{
    Rule rule = {0};
    Dwarf_Frame *frame = NULL;
    if (dwarf_cfi_addrframe(binary->eh_frame, address, &frame) != 0 &&
        dwarf_cfi_addrframe(dwarf_getcfi(binary->dwarf), address, &frame) !=
            0) {
        return rule;
    }
    bool is_signal_frame = false;
    int column = dwarf_frame_info(frame, NULL, end, &is_signal_frame);
    rule.is_signal_frame = is_signal_frame;
    read_cfa(frame, address, &rule);
    rule.return_address = read_register(frame, column, UNDEFINED);
    rule.frame_pointer = read_register(frame, DWARF_FP, UNCHANGED);
    free(frame);
    return rule;
}

Rule
binary_rule(const Binary *binary, uint64_t address)
{
    return read_rule(binary, address, NULL);
}

// Weighs, by bytes of code, frames that have a frame record against others.
bool
binary_lacks_frame_pointers(const Binary *binary)
{
    uint64_t with = 0;
    uint64_t without = 0;
    int budget = ENOUGH_RULES;
    for (size_t i = 0; i < binary->segment_count; i++) {
        const GElf_Phdr *segment = &binary->segments[i];
        uint64_t limit = segment->p_vaddr + segment->p_filesz;
        for (uint64_t at = segment->p_vaddr, end = 0;
             (segment->p_flags & PF_X) && at < limit && budget-- > 0;
             at = end) {
            Rule rule = read_rule(binary, at, &end);
            end = end > at ? end : at + 4;
            Place link = rule.return_address;
            bool has_record = rule.frame_pointer.base == FROM_CFA &&
                              rule.frame_pointer.offset == link.offset - 8;
            // A PLT, which every binary has, looks like a frame without one.
            bool is_plt =
                binary_rule(binary, at | 15).cfa.offset != rule.cfa.offset;
            if (MACHINE == EM_X86_64 ? rule.cfa.base == FROM_FP : has_record) {
                with += end - at;
            }
            else if (link.base == FROM_CFA && rule.cfa.offset > 8 &&
                     !(is_plt && at % 16 == 0)) {
                without += end - at;
            }
        }
    }
    return without > with + 16;
}

void
binary_close(Binary *binary)
{
    dwarf_cfi_end(binary->eh_frame);
    dwarf_end(binary->dwarf);
    elf_end(binary->elf);
    free(binary->segments);
    symbols_clear(&binary->symbols);
    *binary = (Binary){0};
}
