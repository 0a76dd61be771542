/* Prints the help of a verb, and of a group of verbs. */
#include "cli/help.h"

#include <stdio.h>
#include <string.h>

const char mg_cli_first_steps[] = "# See it work\n"
                                  "morgana demo\n"
                                  "# Compile a HIP program of your own, and run it on two GPUs\n"
                                  "morgana sdk exec -- hipcc --offload-arch=gfx950 train.hip -o train\n"
                                  "morgana run --sdk --nproc-per-node 2 -- ./train";

static void print_examples(const char *examples)
{
    puts("\nExamples:");
    MG_AUTO_FREE char *lines = mg_text_format("%s", examples);
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));)
        printf("  %s\n", line);
}

void mg_cli_print_help(const struct mg_syntax *syntax)
{
    printf("Usage: morgana %s [OPTION...]%s%s\n\n%s\n\n", syntax->verb, syntax->operands ? " " : "",
           syntax->operands ? syntax->operands : "", syntax->summary);
    const struct mg_option *option;
    for (size_t i = 0; (option = mg_cli_option_at(syntax, i)); i++) {
        if (!mg_cli_is_listed(option))
            continue;
        MG_AUTO_FREE char *form =
            option->letter ? mg_text_format("-%c, ", option->letter) : mg_text_format("    ");
        mg_text_append(&form, "--%s %s", option->name, option->value_name ? option->value_name : "");
        printf("  %-30s %s\n", form, option->help);
    }
    if (syntax->example)
        print_examples(syntax->example);
}

void mg_cli_print_verbs(const char *group, const struct mg_verb *verbs)
{
    printf("Usage: %s COMMAND [OPTION...]\n\n", group);
    for (const struct mg_verb *verb = verbs; verb->name; verb++)
        if (verb->summary)
            printf("  %-11s %s\n", verb->name, verb->summary);
    printf("\n'%s COMMAND --help' shows the options of a command, and examples.\n", group);
    if (verbs == mg_cli_verbs) {
        puts("'morgana --version' shows the version.");
        print_examples(mg_cli_first_steps);
    }
}
