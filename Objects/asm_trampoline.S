/* The trampoline: reserves a block for frame records, then calls the eval
   loop. pycore_perf_asm.h has the contract.

       return address           \ the real frame record
       caller's frame pointer   /
       block
       (padding)
       address of the real frame record     <- stack pointer

   The callee comes back with the frame pointer at one of the block's records,
   so the real frame is found through the stack pointer. So does the CFI,
   which makes debuggers and exceptions step over the block. samply cannot
   follow that rule, falls back on the frame pointer and sees the records.

   The word at the stack pointer is wiped on the way out. perfprof searches a
   stack for it, and must not find one that an ended loop left behind.

   There are no stack probes: a block larger than the usual one is only asked
   for well inside a stack whose bounds are known. */

#include "pycore_perf_asm.h"

/* Offsets in a _PyPerfAgain, through a pointer with its low bit set. */
#define AGAIN_FIRST (0 - 1)
#define AGAIN_SIZE (8 - 1)
#define AGAIN_CALLEE (16 - 1)

/* The usual block, and the two words below it. */
#define USUAL_FRAME (_PyPerf_USUAL_RECORDS * 16 + 16)

/* CFA = *sp + 16, given the DWARF number of the stack pointer. */
.macro cfa_from_header sp
    /* def_cfa_expression, 5 bytes: breg<sp> 0, deref, plus_uconst 16 */
    .cfi_escape 0x0f, 5, 0x70 + \sp, 0, 0x06, 0x23, 16
.endm

    .text
    .balign _PyPerfTrampoline_SIZE
    .globl _PyPerf_Trampoline
    .hidden _PyPerf_Trampoline
    .type _PyPerf_Trampoline, %function
_PyPerf_Trampoline:
    .cfi_startproc

#if defined(__x86_64__)

#define FEATURE_TYPE 0xc0000002
#ifdef __CET__
#define FEATURES (__CET__ & 3) /* indirect branch tracking, shadow stack */
#else
#define FEATURES 0
#endif

#if FEATURES & 1
    endbr64
#endif
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    cmp $_PyPerf_ENTRY_USUAL, %edx
    jne .Lany_size

    /* With constants, the stack pointer never waits for a load. */
    .cfi_remember_state
    sub $USUAL_FRAME, %rsp
    mov %rbp, (%rsp)
    cfa_from_header 7
    call *%r8
    test $1, %al
    jnz .Lagain
    mov USUAL_FRAME(%rsp), %rbp
    .cfi_def_cfa %rsp, USUAL_FRAME + 16
    movq $0, (%rsp)
    add $USUAL_FRAME + 8, %rsp
    .cfi_def_cfa_offset 8
    ret

.Lany_size:
    .cfi_restore_state
    sub %rcx, %rsp
    push %rbp
    push %rbp
.Lcall:
    cfa_from_header 7
    call *%r8
    test $1, %al
    jnz .Lagain
    .cfi_remember_state
    mov (%rsp), %rbp
    .cfi_def_cfa %rbp, 16
    movq $0, (%rsp)
    leave
    .cfi_def_cfa %rsp, 8
    ret
.Lagain:
    .cfi_restore_state
    mov (%rsp), %rcx
    .cfi_def_cfa %rcx, 16
    movq $0, (%rsp)
    mov %rcx, %rdx
    sub AGAIN_SIZE(%rax), %rdx
    mov %rdx, %rsp
    push %rcx
    push %rcx
    mov AGAIN_FIRST(%rax), %rdi
    xor %esi, %esi
    mov $_PyPerf_ENTRY_HANDOVER, %edx
    mov AGAIN_CALLEE(%rax), %r8
    jmp .Lcall

#elif defined(__aarch64__)

#define FEATURE_TYPE 0xc0000000
#ifdef __ARM_FEATURE_BTI_DEFAULT
#define BTI 1
#else
#define BTI 0
#endif
#ifdef __ARM_FEATURE_PAC_DEFAULT
#define PAC 2
#else
#define PAC 0
#endif
#ifdef __ARM_FEATURE_GCS_DEFAULT
#define GCS 4
#else
#define GCS 0
#endif
#define FEATURES (BTI | PAC | GCS)

/* Written as hints, which assemble for, and do nothing on, older CPUs. */
#if PAC && (__ARM_FEATURE_PAC_DEFAULT & 2)
    .cfi_b_key_frame
#define SIGN_RETURN hint 27  /* pacibsp */
#define CHECK_RETURN hint 31 /* autibsp */
#else
#define SIGN_RETURN hint 25  /* paciasp */
#define CHECK_RETURN hint 29 /* autiasp */
#endif

#if BTI
    hint 34 /* bti c */
#endif
#if PAC
    SIGN_RETURN
    .cfi_negate_ra_state
#endif
    stp x29, x30, [sp, -16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    mov x29, sp
    .cfi_def_cfa_register x29
    sub sp, sp, x3
    str x29, [sp, -16]!
.Lcall:
    cfa_from_header 31
    blr x4
    ldr x9, [sp]
    .cfi_def_cfa x9, 16
    str xzr, [sp]
    tbnz x0, 0, .Lagain
    .cfi_remember_state
    mov x29, x9
    mov sp, x9
    ldp x29, x30, [sp], 16
    .cfi_def_cfa sp, 0
    .cfi_restore x29
    .cfi_restore x30
#if PAC
    CHECK_RETURN
    .cfi_negate_ra_state
#endif
    ret
.Lagain:
    .cfi_restore_state
    ldur x3, [x0, AGAIN_SIZE]
    ldur x4, [x0, AGAIN_CALLEE]
    ldur x0, [x0, AGAIN_FIRST]
    sub x3, x9, x3
    mov sp, x3
    str x9, [sp, -16]!
    mov x1, 0
    mov w2, (_PyPerf_ENTRY_HANDOVER & 0xffff)
    movk w2, (_PyPerf_ENTRY_HANDOVER >> 16), lsl 16
    b .Lcall

#else
#error "the perf trampoline exists for x86_64 and aarch64"
#endif

    .cfi_endproc
    .size _PyPerf_Trampoline, . - _PyPerf_Trampoline

    /* The assembler refuses to go backwards, should the code outgrow this. */
    .org _PyPerf_Trampoline + _PyPerfTrampoline_CODE_SIZE
    .org _PyPerf_Trampoline + _PyPerfTrampoline_SIZE - _PyPerfTrampoline_MARKER_SIZE

    /* CPython 3.13 exports these names, so they must resolve. On the code
       itself, profilers would prefer them to its own. */
    .globl _Py_trampoline_func_start, _Py_trampoline_func_end
_Py_trampoline_func_start:
_Py_trampoline_func_end:
    .ascii _PyPerfTrampoline_MARKER

/* The linker keeps a hardening feature only if every object has it. */
#if FEATURES
    .section .note.gnu.property, "a", %note
    .p2align 3
    .long 4, 16, 5 /* name size, data size, NT_GNU_PROPERTY_TYPE_0 */
    .asciz "GNU"
    .long FEATURE_TYPE, 4, FEATURES, 0
#endif

    .section .note.GNU-stack, "", %progbits
