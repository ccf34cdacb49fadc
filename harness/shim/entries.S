/* Makes a wrapper from each line of the table. entries.h describes them. */
#include "entries.h"

        .text
        .set number, 0

        .macro numbered_entry
        endbr64
        movl $number, %r11d
        jmp enter
        .balign ENTRY_BYTES
        .set number, number + 1
        .endm

        .macro exported_entry name
        .globl \name
        .type \name, @function
\name:
        numbered_entry
        .size \name, ENTRY_BYTES
        .endm

        .balign ENTRY_BYTES
        .globl entries
        .hidden entries
entries:
        .cfi_startproc
#define ACQUIRES(name, ...) exported_entry name
#define RETAINS(name, ...) exported_entry name
#define RELEASES(name, ...) exported_entry name
#define SPECIAL(name, ...) exported_entry name
#include "table.def"

        .rept BOUND_ENTRIES
        numbered_entry
        .endr
        .cfi_endproc

/* Lays out a `struct call`. */
enter:
        .cfi_startproc
        pushq %rbp
        .cfi_def_cfa_offset 16
        .cfi_offset %rbp, -16
        movq %rsp, %rbp
        .cfi_def_cfa_register %rbp
        pushq %r9
        pushq %r8
        pushq %rcx
        pushq %rdx
        pushq %rsi
        pushq %rdi
        movq %rsp, %rdi
        movl %r11d, %esi
        call handle_call
        leave
        .cfi_def_cfa %rsp, 8
        ret
        .cfi_endproc

        .section .note.GNU-stack, "", @progbits
