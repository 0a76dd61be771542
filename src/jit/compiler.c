/* Finding a C compiler, and running it. */
#include "jit/compiler.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "base/variables.h"

__asm__(".pushsection .rodata\n"
        ".globl mg_jit_prelude, mg_jit_prelude_end\n"
        ".hidden mg_jit_prelude, mg_jit_prelude_end\n"
        "mg_jit_prelude: .incbin \"" MG_JIT_PRELUDE_FILE "\"\n"
        "mg_jit_prelude_end: .byte 0\n"
        ".popsection");

enum {
    STACK_BYTES = 64 << 10,
    NEWEST_CLANG = 40,
    OLDEST_CLANG = 14
};

static const char *search_path(void)
{
    const char *path = mg_variables_get("PATH");
    return path ? path : "/usr/local/bin:/usr/bin:/bin";
}

/* ROCm's clang is wherever ROCm programs are built. */
static char *find_compiler(void)
{
    const char *chosen = mg_variables_get("MORGANA_JIT_CC"), *rocm = mg_variables_get("ROCM_PATH");
    if (chosen && *chosen)
        return mg_path_find_command(chosen, search_path());
    MG_AUTO_WORDS struct mg_words names = {0};
    mg_words_add(&names, "%s/llvm/bin/clang", rocm ? rocm : "/opt/rocm");
    mg_words_add_all(&names, MG_WORDS("amdclang", "clang"));
    for (int version = NEWEST_CLANG; version >= OLDEST_CLANG; version--)
        mg_words_add(&names, "clang-%d", version);
    mg_words_add_all(&names, MG_WORDS("cc", "gcc"));
    char *found = NULL;
    for (size_t i = 0; i < names.count && !found; i++)
        found = mg_path_find_command(names.items[i], search_path());
    return found;
}

struct command {
    char *const *arguments, *const *environment;
    int input, output;
    char *stack;
};

/* These two share the program's memory, so they keep to system calls, past any preloaded wrappers. */
static int become_compiler(void *argument)
{
    const struct command *command = argument;
    uint64_t no_signals = 0;
    syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    syscall(SYS_setpgid, 0, 0); /* Away from the terminal's signals, whose handlers are the program's. */
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &no_signals, NULL, sizeof no_signals);
    syscall(SYS_execve, command->arguments[0], command->arguments, command->environment);
    return 127;
}

static int watch_compiler(void *argument)
{
    const struct command *command = argument;
    uint64_t default_action[4] = {0};
    syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    syscall(SYS_rt_sigaction, SIGCHLD, default_action, NULL, sizeof(uint64_t));
    long output = syscall(SYS_fcntl, command->output, F_DUPFD, STDERR_FILENO + 1);
    syscall(SYS_dup2, command->input, STDIN_FILENO);
    syscall(SYS_fcntl, STDIN_FILENO, F_SETFD, 0);
    syscall(SYS_dup2, output, STDOUT_FILENO);
    syscall(SYS_dup2, output, STDERR_FILENO);
    syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0);
    int status, child = clone(become_compiler, command->stack + STACK_BYTES, CLONE_VM | CLONE_VFORK | SIGCHLD,
                              argument);
    return child > 0 && syscall(SYS_wait4, child, &status, 0, NULL) == child && status == 0 ? 0 : 1;
}

/* A child that never calls exec needs no exit signal, so the program gets no SIGCHLD and its wait() sees
 * nothing. The compiler is that child's child. */
static bool run_unseen(struct command *command)
{
    MG_AUTO_FREE char *stack = malloc(2 * STACK_BYTES);
    if (!stack)
        return false;
    command->stack = stack;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int status, child = clone(watch_compiler, stack + 2 * STACK_BYTES, CLONE_VM | CLONE_VFORK, command);
    bool succeeded = child > 0 && waitpid(child, &status, __WCLONE) == child && status == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return succeeded;
}

static void add_flags(struct mg_words *words, const char *backend, const char *output)
{
    bool is_avx512 = strcmp(backend, "avx512") == 0, is_avx2 = strcmp(backend, "avx2") == 0;
    mg_words_add(words, "-march=x86-64%s", is_avx512 ? "-v4" : is_avx2 ? "-v3" : "");
    mg_words_add(words, "-DMG_BACKEND_%s", is_avx512 ? "AVX512" : is_avx2 ? "AVX2" : "PORTABLE");
    /* GCC's immintrin.h would otherwise need the C library's headers. */
    mg_words_add_all(words, MG_WORDS("-ffreestanding", "-fbuiltin", "-D_MM_MALLOC_H_INCLUDED",
                                     "-mprefer-vector-width=512", "-ffp-contract=off", "-fno-math-errno",
                                     "-fno-strict-aliasing", "-fno-stack-protector", "-fcf-protection=none",
                                     "-fno-asynchronous-unwind-tables", "-fno-tree-vectorize",
                                     "-fno-tree-slp-vectorize", "-fPIE", "-std=gnu17",
                                     "-Werror=implicit-function-declaration", "-O2", "-pipe", "-c", "-x", "c",
                                     "-", "-o", output));
}

/* Asking for its version would start a process, even where the cache has all that is needed. */
char *mg_jit_describe_compiler(const char *backend)
{
    MG_AUTO_FREE char *compiler = find_compiler();
    MG_AUTO_FREE char *file = compiler ? realpath(compiler, NULL) : NULL;
    struct stat status;
    if (!file || stat(file, &status) != 0)
        return mg_text_format("none");
    char *text = mg_text_format("%s %s %lld %lld", basename(compiler), file, (long long)status.st_size,
                                (long long)status.st_mtime);
    MG_AUTO_WORDS struct mg_words flags = {0};
    add_flags(&flags, backend, "");
    for (size_t i = 0; i < flags.count; i++)
        mg_text_append(&text, " %s", flags.items[i]);
    return text;
}

static bool write_input(int input, const char *source)
{
    ssize_t prelude_length = mg_jit_prelude_end - mg_jit_prelude, length = (ssize_t)strlen(source);
    return pwrite(input, mg_jit_prelude, (size_t)prelude_length, 0) == prelude_length &&
           pwrite(input, source, (size_t)length, prelude_length) == length;
}

bool mg_jit_compile(const char *source, const char *backend, const char *output, struct mg_error *error)
{
    MG_AUTO_FREE char *compiler = find_compiler();
    if (!compiler)
        return mg_error_set(error, "no C compiler was found");
    MG_AUTO_WORDS struct mg_words arguments = {0}, environment = {0};
    mg_words_add(&arguments, "%s", compiler);
    add_flags(&arguments, backend, output);
    mg_words_add(&environment, "PATH=%s", search_path());

    struct command command = {arguments.items, environment.items, memfd_create("region.c", MFD_CLOEXEC),
                              memfd_create("messages", MFD_CLOEXEC), NULL};
    bool compiled = command.input >= 0 && command.output >= 0 && write_input(command.input, source) &&
                    run_unseen(&command);
    if (!compiled) {
        char messages[768] = "";
        ssize_t length = pread(command.output, messages, sizeof messages - 1, 0);
        mg_error_set(error, "%s failed%s%s", compiler, length > 0 ? ": " : "", messages);
    }
    close(command.input);
    close(command.output);
    return compiled;
}
