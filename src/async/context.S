/* The context switch (see context.h). A suspended context is its stack pointer; the registers that
 * a call must preserve lie on that stack. The floating-point control words are not switched: they
 * belong to the thread, like errno. */

#define FUNCTION(name) .globl name; .hidden name; .type name, %function; .p2align 4; name:
#define END(name) .size name, . - name

    .text

#if defined(__x86_64__)

FUNCTION(ow_context_swap)
    pushq %rbp
    pushq %rbx
    pushq %r12
    pushq %r13
    pushq %r14
    pushq %r15
    movq %rsp, (%rdi)
    movq %rsi, %rsp
    popq %r15
    popq %r14
    popq %r13
    popq %r12
    popq %rbx
    popq %rbp
    ret
END(ow_context_swap)

/* Lays out a frame for ow_context_swap: entry in r12, its argument in rbx, and no frame pointer. */
FUNCTION(ow_context_prepare)
    andq $-16, %rdi
    leaq -56(%rdi), %rax
    movq %rsi, 24(%rax)
    movq %rdx, 32(%rax)
    movq $0, 40(%rax)
    leaq first_frame(%rip), %rcx
    movq %rcx, 48(%rax)
    ret
END(ow_context_prepare)

first_frame:
    .cfi_startproc
    .cfi_undefined rip /* backtraces end here */
    movq %rbx, %rdi
    callq *%r12
    ud2
    .cfi_endproc

#elif defined(__aarch64__)

FUNCTION(ow_context_swap)
    sub sp, sp, #160
    stp x19, x20, [sp, #0]
    stp x21, x22, [sp, #16]
    stp x23, x24, [sp, #32]
    stp x25, x26, [sp, #48]
    stp x27, x28, [sp, #64]
    stp x29, x30, [sp, #80]
    stp d8, d9, [sp, #96]
    stp d10, d11, [sp, #112]
    stp d12, d13, [sp, #128]
    stp d14, d15, [sp, #144]
    mov x2, sp
    str x2, [x0]
    mov sp, x1
    ldp x19, x20, [sp, #0]
    ldp x21, x22, [sp, #16]
    ldp x23, x24, [sp, #32]
    ldp x25, x26, [sp, #48]
    ldp x27, x28, [sp, #64]
    ldp x29, x30, [sp, #80]
    ldp d8, d9, [sp, #96]
    ldp d10, d11, [sp, #112]
    ldp d12, d13, [sp, #128]
    ldp d14, d15, [sp, #144]
    add sp, sp, #160
    ret
END(ow_context_swap)

/* Lays out a frame for ow_context_swap: entry in x19, its argument in x20, and no frame pointer. */
FUNCTION(ow_context_prepare)
    and x0, x0, #-16
    sub x0, x0, #160
    stp x1, x2, [x0, #0]
    adr x3, first_frame
    stp xzr, x3, [x0, #80]
    ret
END(ow_context_prepare)

first_frame:
    .cfi_startproc
    .cfi_undefined x30 /* backtraces end here */
    mov x0, x20
    blr x19
    brk #0
    .cfi_endproc

#else
#error "Outwait's context switch is written for x86-64 and AArch64"
#endif

    .section .note.GNU-stack, "", %progbits
