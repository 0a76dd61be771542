/* Takes mirage's command lines, and refuses by name what has no meaning here. */
#include "cli/mirage.h"

#include <string.h>

static bool attach;
static const char *execution_mode;

const struct mg_option mg_cli_mirage_options[] = {
    {"attach", .flag = &attach, .unlisted = true},
    {"exec-mode", 0, "MODE", .text = &execution_mode, .unlisted = true},
    {"emulator", .refusal = "it is its own emulator, and has no other; leave the option out"},
    {"config", .refusal = "it does not read rocjitsu's files; describe the GPU with --profile"},
    {"option", 'o', .refusal = "there is no back end to pass it to; `morgana run --help` lists the options"},
    {"plugin", .refusal = "it has no plugins; --check looks for races and other mistakes"},
    {"hack", .refusal = "it needs no newer libstdc++, and builds no images; leave the option out"},
    {0},
};

static const struct {
    const char *name, *instead;
} foreign_verbs[] = {
    {"emulators", "it is its own emulator, and has no other"},
    {"agent", "a GPU is a profile; see `morgana profile --help`"},
    {"topology", "the counts of nodes and GPUs belong to a profile; see `morgana profile create --help`"},
    {"state", "it keeps only profiles and caches; `man morgana` says where"},
    {"paths", "`man morgana` lists its files"},
    {"cleanup", "what a killed run leaves is removed by the next one"},
    {"about", "see `morgana --version`"},
};

bool mg_cli_read_mirage_options(void)
{
    if (execution_mode && strcmp(execution_mode, "functional") != 0)
        mg_cli_misuse("--exec-mode %s has no meaning in morgana: it has only 'functional', and --counters "
                      "predicts times",
                      execution_mode);
    return attach;
}

int mg_cli_as_mirage(char **arguments)
{
    char **first = arguments;
    while (*first && (strcmp(*first, "--json") == 0 || strcmp(*first, "--verbose") == 0 ||
                      mg_text_starts_with(*first, "-v")))
        first++;
    for (size_t i = 0; *first && i < MG_COUNT(foreign_verbs); i++) {
        if (strcmp(*first, foreign_verbs[i].name) != 0)
            continue;
        first[1] = NULL;
        mg_cli_parse(&(struct mg_syntax){.operands = "COMMAND"}, arguments); /* For --json. */
        mg_cli_misuse("the command '%s' has no meaning in morgana: %s", foreign_verbs[i].name,
                      foreign_verbs[i].instead);
    }
    /* mirage takes `[OPTION...] -- COMMAND` for a run. */
    if (*first && **first == '-' && mg_words_contain(first, "--"))
        return mg_cli_run(arguments);
    return mg_cli_dispatch("morgana", mg_cli_verbs, arguments);
}
