/* Shows the check for missing GPU code each kernel and variable that a program gives to HIP.
 *
 * It must come before HIP's function, in which HIP 7.2 crashes. All of these functions take the address in
 * one of the six argument registers, so one stub serves them whatever their other parameters are. */
#include <errno.h>
#include <stdatomic.h>

#include "driver/user_memory.h"
#include "preload/hip_check.h"
#include "preload/library.h"
#include "preload/target_check.h"

#define KERNEL_NODE_FUNCTION 24 /* offsetof(hipKernelNodeParams, func) */

/* What the stub leaves on the stack. */
struct call {
    const void *arguments[6];
    const void *return_address;
};

struct hook {
    const char *name;
    void (*before)(const struct hook *hook, const struct call *call);
    unsigned argument, offset;
    _Atomic(void *) next;
};

static void add_symbol(const struct hook *hook, const struct call *call)
{
    mg_target_check_add_symbol(call->arguments[0], call->arguments[hook->argument], call->arguments[2]);
}

static void add_managed_variable(const struct hook *hook, const struct call *call)
{
    mg_target_check_add_managed_variable(call->arguments[0], call->arguments[hook->argument],
                                         call->arguments[3]);
}

static void launch(const struct hook *hook, const struct call *call)
{
    mg_target_check_launch(call->arguments[hook->argument]);
}

static void use(const struct hook *hook, const struct call *call)
{
    mg_target_check_use(call->arguments[hook->argument]);
}

static void use_member(const struct hook *hook, const struct call *call)
{
    const void *address;
    if (mg_user_read((uintptr_t)call->arguments[hook->argument] + hook->offset, &address, sizeof address))
        mg_target_check_use(address);
}

/* Returns HIP's function. With two runtimes in the process, that depends on who calls. */
__attribute__((used)) static void *run_hook(struct hook *hook, const struct call *call)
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
        "enter_hook:\n"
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

#define HOOK(name, before, argument, offset)                                                        \
    __attribute__((used)) static struct hook hook_##name = {#name, before, argument, offset, NULL}; \
    __asm__(".pushsection .text\n"                                                                  \
            ".globl " #name "\n"                                                                    \
            ".type " #name ", @function\n" #name ":\n"                                              \
            "    endbr64\n"                                                                         \
            "    lea hook_" #name "(%rip), %r11\n"                                                  \
            "    jmp enter_hook\n"                                                                  \
            ".popsection");
#include "preload/first_use.def"
