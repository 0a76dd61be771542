/* Lets a program that finds ROCm's functions with dlsym, as ctypes does, reach the same hooks as one that is
 * linked to them. It also hides a hook whose function the program's libraries do not have. */
#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"
#include "preload/library.h"
#include "preload/providers.h"

typedef void *finder(void *handle, const char *name);

/* A sanitizer calls dlsym before any constructor has run. */
static finder *libc_dlsym(void)
{
    static _Atomic(finder *) found;
    if (!found)
        found = (finder *)dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
    return found;
}

static const char *provider_of(const char *name)
{
    static const struct {
        const char *prefix, *library;
    } providers[] = {
        {"nccl", MG_LIBRARY_RCCL},
        {"hip", MG_LIBRARY_HIP},
        {"hsa_", MG_LIBRARY_ROCR},
        {"MPI_", MG_LIBRARY_MPI},
    };
    for (size_t i = 0; i < MG_COUNT(providers); i++)
        if (mg_text_starts_with(name, providers[i].prefix))
            return providers[i].library;
    return NULL;
}

/* Searches a loaded library, and those that it needs. */
static void *find_in(const char *path, const char *name)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    void *found = library ? libc_dlsym()(library, name) : NULL;
    if (library)
        dlclose(library);
    return found;
}

static void *find_from(const void *code, const char *name)
{
    struct mg_library_place place;
    return mg_library_find(code, &place) && !place.is_program ? find_in(place.path, name) : NULL;
}

struct listing {
    const char *provider;
    struct mg_words *paths;
};

static int list_library(struct dl_phdr_info *library, size_t size MG_UNUSED, void *argument)
{
    const struct listing *listing = argument;
    if (strstr(library->dlpi_name, listing->provider))
        mg_words_add(listing->paths, "%s", library->dlpi_name);
    return 0;
}

/* Whether the hook is sure to pass its calls on to `function`, wherever mg_library_find_next looks. It is not
 * if a second copy of the library is loaded, or a wrapper that has the same names. */
static bool is_behind_hook(const void *function, const char *name, const void *caller)
{
    const void *next = libc_dlsym()(RTLD_NEXT, name) ?: find_from(caller, name);
    MG_AUTO_WORDS struct mg_words paths = {0};
    dl_iterate_phdr(list_library, &(struct listing){provider_of(name), &paths});
    for (size_t i = 0; i < paths.count; i++) {
        const void *found = find_in(paths.items[i], name);
        if (found && found != function)
            return false;
        next = i == 0 && !next ? found : next;
    }
    return next == function;
}

/* Each path ends with a lookup that fails only if the answer is NULL, since that is what dlerror reports. */
static void *find_hooked(void *handle, const char *name)
{
    const void *caller = __builtin_return_address(0);
    void *found = libc_dlsym()(handle, name);
    if (!found)
        return NULL;
    void *hook = find_from(find_hooked, name);
    if (found == hook) {
        bool is_in_scope = handle == RTLD_DEFAULT && find_from(caller, name);
        return is_in_scope || libc_dlsym()(RTLD_NEXT, name) ? hook : NULL;
    }
    bool substitutes = is_behind_hook(found, name, caller);
    libc_dlsym()(handle, name);
    return substitutes ? hook : found;
}

/* The hooks' own lookups must find the real functions. */
static __attribute__((used)) finder *choose_finder(const void *handle, const char *name, const void *caller)
{
    bool is_hooked = handle != RTLD_NEXT && provider_of(name) && !mg_library_is_ours(caller) &&
                     find_from(find_hooked, name);
    return is_hooked ? find_hooked : libc_dlsym();
}

/* libc's dlsym takes the meaning of RTLD_NEXT and RTLD_DEFAULT from its return address, so it must be jumped
 * to and not called. C cannot promise that. */
__asm__(".pushsection .text\n"
        ".globl dlsym\n"
        ".type dlsym, @function\n"
        "dlsym:\n"
        "    .cfi_startproc\n"
        "    endbr64\n"
        "    mov (%rsp), %rdx\n"
        "    sub $24, %rsp\n"
        "    .cfi_adjust_cfa_offset 24\n"
        "    mov %rdi, (%rsp)\n"
        "    mov %rsi, 8(%rsp)\n"
        "    call choose_finder\n"
        "    mov (%rsp), %rdi\n"
        "    mov 8(%rsp), %rsi\n"
        "    add $24, %rsp\n"
        "    .cfi_adjust_cfa_offset -24\n"
        "    jmp *%rax\n"
        "    .cfi_endproc\n"
        ".size dlsym, . - dlsym\n"
        ".popsection");
