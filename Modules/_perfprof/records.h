// Decodes the records of perf_event_open(2), from a ring buffer or a file.
// Nothing in a record is trusted.

#ifndef PERFPROF_RECORDS_H
#define PERFPROF_RECORDS_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "hashmap.h"

// The kernel's numbers for the registers that unwinding needs.
#if defined(__x86_64__)
#  define REGISTER_FP 6
#  define REGISTER_SP 7
#  define REGISTER_PC 8
#  define REGISTER_LR REGISTER_PC // there is none
#else
#  define REGISTER_FP 29
#  define REGISTER_LR 30
#  define REGISTER_SP 31
#  define REGISTER_PC 32
#endif

typedef struct {
    uint64_t pc, sp, fp, lr;
} Registers;

// The attributes of an event that decide how its records are laid out.
typedef struct {
    uint64_t sample_type;
    uint64_t read_format;
    uint64_t branch_type;
    uint64_t registers;
    bool has_trailer; // records other than samples end in a sample_id
    bool is_shown;    // its samples go into the profile
} Format;

// The events of one recording.
typedef struct {
    Format first;
    size_t count;
    HashMap by_id; // of Format
} Formats;

typedef struct {
    const uint8_t *data;
    size_t size;
} Bytes;

typedef struct {
    uint32_t type; // a PERF_RECORD_*
    uint16_t misc;
    bool is_shown;
    uint32_t pid, tid; // of the thread that caused the record
    uint64_t time;
    // For a sample.
    uint64_t period;
    Bytes chain; // of 64-bit addresses and context markers
    bool has_registers;
    Registers registers;
    Bytes stack;
    bool stack_is_full; // so more may lie beyond it
    // For other records: all but the header and the trailer.
    Bytes body;
} Record;

// `attribute` is a perf_event_attr of any version.
Format format_from(Bytes attribute, bool is_shown);

// `ids` holds the event's 64-bit IDs. False if memory has run out.
bool formats_add(Formats *formats, Format format, Bytes ids);

// `bytes` is one whole record. False if it is damaged.
bool record_decode(const Formats *formats, Bytes bytes, Record *record);

static inline uint64_t
load64(const uint8_t *data)
{
    uint64_t value;
    __builtin_memcpy(&value, data, sizeof(value));
    return value;
}

static inline uint32_t
load32(const uint8_t *data)
{
    uint32_t value;
    __builtin_memcpy(&value, data, sizeof(value));
    return value;
}

#endif
