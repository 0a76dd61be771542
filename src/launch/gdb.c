/* gdb's command line. */
#include "launch/gdb.h"

#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"

static bool is_script(const char *program)
{
    MG_AUTO_FREE char *path = mg_path_find_command(program, getenv("PATH"));
    int file = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return false;
    char magic[SELFMAG];
    bool is_elf = read(file, magic, sizeof magic) == sizeof magic && memcmp(magic, ELFMAG, sizeof magic) == 0;
    close(file);
    return !is_elf;
}

struct mg_words mg_gdb_command(const struct mg_job *job, const char *ranks_program)
{
    const struct mg_gdb *gdb = &job->gdb;
    struct mg_words words = {0};
    mg_words_add_all(&words, gdb->program);
    /* A kernel's symbols come only when HIP loads its code. */
    mg_words_add_all(&words, MG_WORDS("-q", "-iex", "set breakpoint pending on"));
    if (gdb->commands)
        mg_words_add(&words, "-batch");
    for (char *const *command = gdb->commands; command && *command; command++)
        mg_words_add_all(&words, MG_WORDS("-ex", *command));
    if (gdb->pid) {
        mg_words_add(&words, "-p");
        mg_words_add(&words, "%d", gdb->pid);
        return words;
    }
    /* If gdb ends its rank early, the others must not be left waiting. */
    if (job->world_size > 1)
        mg_words_add(&words, "-return-child-result");
    mg_words_add(&words, "--args");
    if (is_script(ranks_program))
        mg_words_add(&words, "/usr/bin/env");
    return words;
}
