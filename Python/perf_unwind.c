// Builds .eh_frame and .eh_frame_hdr for code whose frame is one frame record,
// by the DWARF 4 standard (6.4) and the Linux Standard Base (10.6).

#include "pycore_perf_unwind.h"

#include <stddef.h>

#include "pycore_perf_arena.h"
#include "pycore_perf_asm.h"

// DWARF register numbers, from each processor's ABI.
#if defined(__x86_64__)
enum {
    FRAME_POINTER = 6,
    RETURN_COLUMN = 16,
    CODE_ALIGNMENT = 1
};
#elif defined(__aarch64__)
enum {
    FRAME_POINTER = 29,
    RETURN_COLUMN = 30,
    CODE_ALIGNMENT = 4
};
#endif

enum {
    DW_CFA_def_cfa = 0x0c,
    DW_CFA_offset = 0x80,
    DW_EH_PE_udata4 = 0x03,
    DW_EH_PE_sdata4 = 0x0b,
    DW_EH_PE_pcrel = 0x10,
    DW_EH_PE_datarel = 0x30,
};

#define WORD ((int)sizeof(void *))
#define SHORT_SLEB128(value) ((value)&0x7f)

// How many words below the CFA, which is a record's end, a field lies.
#define WORDS_DOWN(field) \
  ((sizeof(_PyPerfRecord) - offsetof(_PyPerfRecord, field)) / WORD)

// `perf inject` pads the code to this before it adds the unwinding data.
#define PADDED(code_size) (((code_size) + 7) / 8 * 8)

#define AT(member) ((int32_t)offsetof(_PyPerfUnwindInfo, member))
#define LENGTH_OF(type) (sizeof(type) - sizeof(uint32_t))

_Static_assert(sizeof(_PyPerfCIE) % 4 == 0 && sizeof(_PyPerfFDE) % 4 == 0,
               "entries in .eh_frame are aligned");
_Static_assert(sizeof(_PyPerfUnwindInfo) <= _PyPerfStub_GAP,
               "a stub's mapping would hide the next stub");
_Static_assert(PADDED(_PyPerfTrampoline_CODE_SIZE) +
                       sizeof(_PyPerfUnwindInfo) <=
                   _PyPerfTrampoline_SIZE,
               "the trampoline's mapping would hide the next function");

_PyPerfUnwindInfo
_PyPerf_UnwindInfo(uint32_t code_size)
{
    int32_t code = -(int32_t)PADDED(code_size); // from the start of .eh_frame
    _PyPerfCIE cie = {
        .length = LENGTH_OF(_PyPerfCIE),
        .version = 1,
        .augmentation = "zR",
        .code_alignment = CODE_ALIGNMENT,
        .data_alignment = SHORT_SLEB128(-WORD),
        .return_column = RETURN_COLUMN,
        .augmentation_size = sizeof(cie.address_encoding),
        .address_encoding = DW_EH_PE_pcrel | DW_EH_PE_sdata4,
        .rules = {DW_CFA_def_cfa, FRAME_POINTER, sizeof(_PyPerfRecord),
                  DW_CFA_offset | RETURN_COLUMN, WORDS_DOWN(address),
                  DW_CFA_offset | FRAME_POINTER, WORDS_DOWN(previous)},
    };
    _PyPerfFDE fde = {
        .length = LENGTH_OF(_PyPerfFDE),
        .cie_distance = AT(fde.cie_distance) - AT(cie),
        .code_start = code - AT(fde.code_start),
        .code_size = code_size,
    };
    _PyPerfFrameHeader header = {
        .version = 1,
        .eh_frame_encoding = DW_EH_PE_pcrel | DW_EH_PE_sdata4,
        .count_encoding = DW_EH_PE_udata4,
        .table_encoding = DW_EH_PE_datarel | DW_EH_PE_sdata4,
        .eh_frame = AT(cie) - AT(header.eh_frame),
        .count = 1,
        .code_start = code - AT(header),
        .fde = AT(fde) - AT(header),
    };
    return (_PyPerfUnwindInfo){.cie = cie, .fde = fde, .header = header};
}
