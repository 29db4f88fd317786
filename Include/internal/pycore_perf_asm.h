// The contract of Objects/asm_trampoline.S, which includes this file.

#ifndef Py_INTERNAL_PERF_ASM_H
#define Py_INTERNAL_PERF_ASM_H

// The trampoline's code lies in its first CODE_SIZE bytes. The rest is for
// profilers to map their own unwinding data over, and ends in a marker.
#define _PyPerfTrampoline_CODE_SIZE 128
#define _PyPerfTrampoline_SIZE 256
#define _PyPerfTrampoline_MARKER "PyPerfTrampoline"
#define _PyPerfTrampoline_MARKER_SIZE 16

// The block that an eval loop starts with, in records.
#define _PyPerf_USUAL_RECORDS 16

// Values of the eval loop's throwflag that tell it who its caller is.
// The trampoline, with the usual block and nothing to throw:
#define _PyPerf_ENTRY_USUAL 0x50455246
// Any other entry of ours. The thread's _PyPerfHandover has the details:
#define _PyPerf_ENTRY_HANDOVER 0x50455247

#ifndef __ASSEMBLER__
#  include <stddef.h>
#  include <stdint.h>

// What a frame-pointer walker follows, on x86_64 and aarch64 alike.
typedef struct _PyPerfRecord {
    struct _PyPerfRecord *previous;
    uintptr_t address;
} _PyPerfRecord;

typedef void (*_PyPerfCallee)(void);

// Reserves a block of `size` bytes right below its own frame record, and
// returns callee(first, second, flag). With _PyPerf_ENTRY_USUAL, `size` must
// be that of the usual block.
//
// A result with the low bit set is the address of a _PyPerfAgain instead.
// The trampoline then resizes the block, leaving its contents and the frame
// pointer as the callee left them, and calls
// again->callee(again->first, NULL, _PyPerf_ENTRY_HANDOVER).
__attribute__((visibility("hidden"))) void *
_PyPerf_Trampoline(void *first, void *second, int flag, size_t size,
                   _PyPerfCallee callee);

typedef struct {
    void *first;
    size_t size;
    _PyPerfCallee callee;
} _PyPerfAgain;
#endif

#endif
