/* The stub that runs a hook and then jumps to HIP. */
#include "preload/before.h"

#include <errno.h>

#include "preload/hip_check.h"
#include "preload/library.h"

/* Returns HIP's function. With two runtimes in the process, that depends on who calls. */
__attribute__((used)) static void *run_hook(struct mg_hook *hook, const struct mg_hooked_call *call)
{
    int saved_errno = errno;
    hook->before(hook, call);
    void *next = hook->next;
    if (!next || mg_hip_check_found_two_runtimes())
        hook->next = next = mg_library_find_next(call->return_address, hook->name, MG_LIBRARY_HIP);
    errno = saved_errno;
    return next;
}

/* With the hook in r11: saves the arguments, runs it, and jumps to HIP as if it had been called directly. */
__asm__(".pushsection .text\n"
        ".globl mg_enter_hook\n"
        ".hidden mg_enter_hook\n"
        "mg_enter_hook:\n"
        ".cfi_startproc\n"
        ".irp saved, r9, r8, rcx, rdx, rsi, rdi, rax\n" /* rax only aligns the stack. */
        "    push %\\saved\n"
        "    .cfi_adjust_cfa_offset 8\n"
        ".endr\n"
        "    mov %r11, %rdi\n"
        "    lea 8(%rsp), %rsi\n"
        "    call run_hook\n"
        ".irp saved, r11, rdi, rsi, rdx, rcx, r8, r9\n"
        "    pop %\\saved\n"
        "    .cfi_adjust_cfa_offset -8\n"
        ".endr\n"
        "    jmp *%rax\n"
        ".cfi_endproc\n"
        ".popsection");
