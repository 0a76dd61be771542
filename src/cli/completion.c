/* morgana completion: prints a shell's script from completion/, which asks `morgana complete` at each Tab. */
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"

static const struct {
    const char *shell, *script;
} scripts[] = {
#include "completion_scripts.inc"
};

int mg_cli_completion(char **arguments)
{
    const struct mg_syntax syntax = {
        .verb = "completion",
        .operands = "bash|zsh|fish",
        .summary = "Prints the script with which a shell completes morgana's commands, options and profiles.",
        .example = "# In ~/.bashrc, or with zsh in ~/.zshrc after compinit\n"
                   "source <(morgana completion bash)\n"
                   "# For fish, once\n"
                   "morgana completion fish > ~/.config/fish/completions/morgana.fish",
    };
    const char *shell = mg_cli_parse_one(&syntax, arguments);
    for (size_t i = 0; i < MG_COUNT(scripts); i++) {
        if (strcmp(shell, scripts[i].shell) == 0) {
            fputs(scripts[i].script, stdout);
            return 0;
        }
    }
    mg_cli_misuse("unknown shell '%s' (choose from bash, zsh, fish)", shell);
}
