/* Hooks that only look at the arguments of one of HIP's functions, before it runs.
 *
 * One stub serves them all, whatever their parameters are, and then jumps to HIP's function. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* What the stub leaves on the stack. */
struct mg_hooked_call {
    union {
        const void *arguments[6];
        uint64_t numbers[6]; /* The upper half of a 32-bit argument is undefined. */
    };
    const void *return_address;
    uint64_t on_stack[];
};

struct mg_hook {
    const char *name;
    void (*before)(const struct mg_hook *hook, const struct mg_hooked_call *call);
    unsigned parameters[2]; /* For `before`. */
    _Atomic(void *) next;
};

#define MG_HOOK(name, before, ...)                                                                  \
    __attribute__((used)) static struct mg_hook hook_##name = {#name, before, {__VA_ARGS__}, NULL}; \
    __asm__(".pushsection .text\n"                                                                  \
            ".globl " #name "\n"                                                                    \
            ".type " #name ", @function\n" #name ":\n"                                              \
            "    endbr64\n"                                                                         \
            "    lea hook_" #name "(%rip), %r11\n"                                                  \
            "    jmp mg_enter_hook\n"                                                               \
            ".popsection");
