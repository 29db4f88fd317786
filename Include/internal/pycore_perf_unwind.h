// DWARF unwinding data that follows one frame record.

#ifndef Py_INTERNAL_PERF_UNWIND_H
#define Py_INTERNAL_PERF_UNWIND_H

#include <stdint.h>

typedef struct __attribute__((packed)) {
    uint32_t length;
    uint32_t id;
    uint8_t version;
    char augmentation[3];
    uint8_t code_alignment;
    uint8_t data_alignment;
    uint8_t return_column;
    uint8_t augmentation_size;
    uint8_t address_encoding;
    uint8_t rules[7];
} _PyPerfCIE;

typedef struct __attribute__((packed)) {
    uint32_t length;
    uint32_t cie_distance;
    int32_t code_start;
    uint32_t code_size;
    uint8_t augmentation_size;
    uint8_t no_rules[3];
} _PyPerfFDE;

typedef struct __attribute__((packed)) {
    uint8_t version;
    uint8_t eh_frame_encoding;
    uint8_t count_encoding;
    uint8_t table_encoding;
    int32_t eh_frame;
    uint32_t count;
    int32_t code_start;
    int32_t fde;
} _PyPerfFrameHeader;

// .eh_frame, then .eh_frame_hdr, as `perf inject` lays them behind the code.
typedef struct __attribute__((packed)) {
    _PyPerfCIE cie;
    _PyPerfFDE fde;
    uint32_t terminator;
    _PyPerfFrameHeader header;
} _PyPerfUnwindInfo;

_PyPerfUnwindInfo _PyPerf_UnwindInfo(uint32_t code_size);

#endif
