/* morgana manual: writes the man pages from the tables of verbs and options. The build runs it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/path.h"
#include "cli/help.h"

struct page {
    const char *directory;
    const char *command; /* "morgana sdk install" */
    const char *summary;
    struct mg_error *error; /* Empty while all is well. */
    char *roff;
};

static const char overview[] =
    "morgana runs unmodified ROCm programs on emulated AMD GPUs: one GPU, or a cluster of nodes. It replaces "
    "the kernel driver and the GPU, and nothing above them. It needs no root, kernel module or GPU.";

static const char *const exit_statuses[][2] = {
    {"1", "morgana itself failed, a check had a finding, or a suite did not pass"},
    {"2", "a mistake in the command line, or in a profile or suite file"},
    {"124", "a time limit ran out"},
    {"125", "podman or docker failed"},
    {"126, 127", "the command cannot be executed, or was not found"},
    {"128 + N", "the workload was killed by signal N"},
    {"any other", "the workload's; with several ranks, that of the first to fail"},
    {0},
};

static const char *const files[][2] = {
    {"$XDG_CACHE_HOME/morgana", "the SDK, unless MORGANA_SDK names another place, and caches"},
    {"$XDG_CONFIG_HOME/morgana/profiles", "your profiles"},
    {"$XDG_RUNTIME_DIR/morgana", "live runs"},
    {"PREFIX/share/doc/morgana", "the full manual; cli.md has the environment variables and the formats"},
    {"PREFIX/share/morgana/examples", "example programs, and a workflow for GitHub Actions"},
    {0},
};

/* Adds text that roff is to print as it stands, so that it can be copied to a shell. */
static void add_text(struct page *page, const char *text)
{
    static const char *const escapes[] = {['-'] = "\\-",   ['\\'] = "\\e",  ['\''] = "\\(aq", ['"'] = "\\(dq",
                                          ['`'] = "\\(ga", ['~'] = "\\(ti", ['^'] = "\\(ha"};
    for (const char *next = text; *next; next++) {
        unsigned char character = (unsigned char)*next;
        if (character == '.' && (next == text || next[-1] == '\n'))
            mg_text_append(&page->roff, "\\&");
        if (character < MG_COUNT(escapes) && escapes[character])
            mg_text_append(&page->roff, "%s", escapes[character]);
        else
            mg_text_append(&page->roff, "%c", character);
    }
}

static void add(struct page *page, const char *before, const char *text, const char *after)
{
    mg_text_append(&page->roff, "%s", before);
    add_text(page, text);
    mg_text_append(&page->roff, "%s", after);
}

/* "morgana sdk" has the page morgana-sdk. Release with free. */
static char *page_name(const char *command)
{
    char *name = mg_text_format("%s", command);
    for (char *space = name; (space = strchr(space, ' '));)
        *space = '-';
    return name;
}

/* A reproducible build says which day it is. */
static void add_date(struct page *page)
{
    uint32_t given;
    time_t now = mg_text_to_number(getenv("SOURCE_DATE_EPOCH"), &given) ? given : time(NULL);
    const struct tm *day = gmtime(&now);
    mg_text_append(&page->roff, "%d-%02d-%02d", day->tm_year + 1900, day->tm_mon + 1, day->tm_mday);
}

static void add_table(struct page *page, const char *title, const char *const (*rows)[2])
{
    add(page, ".SH ", title, "\n");
    for (; (*rows)[0]; rows++) {
        add(page, ".TP\n\\fB", (*rows)[0], "\\fR\n");
        add(page, "", (*rows)[1], "\n");
    }
}

static void add_options(struct page *page, const struct mg_syntax *syntax)
{
    mg_text_append(&page->roff, ".SH OPTIONS\n");
    const struct mg_option *option;
    for (size_t i = 0; (option = mg_cli_option_at(syntax, i)); i++) {
        if (!mg_cli_is_listed(option))
            continue;
        mg_text_append(&page->roff, ".TP\n");
        if (option->letter)
            mg_text_append(&page->roff, "\\fB\\-%c\\fR, ", option->letter);
        add(page, "\\fB\\-\\-", option->name, "\\fR");
        if (option->value_name)
            add(page, " \\fI", option->value_name, "\\fR");
        add(page, "\n", option->help, "\n");
    }
}

static void add_examples(struct page *page, const char *examples)
{
    if (examples)
        add(page, ".SH EXAMPLES\n.EX\n", examples, "\n.EE\n");
}

static void describe_verb(struct page *page, const struct mg_syntax *syntax)
{
    add(page, " [\\fIOPTION\\fR...]\n", syntax->operands ? syntax->operands : "",
        syntax->operands ? "\n" : "");
    add(page, ".SH DESCRIPTION\n", syntax->summary, "\n");
    add_options(page, syntax);
    add_examples(page, syntax->example);
}

static void write_page(struct mg_grammar grammar, void *context);

static void describe_group(struct page *page, const struct mg_verb *verbs)
{
    mg_text_append(&page->roff, " \\fICOMMAND\\fR [\\fIOPTION\\fR...]\n");
    if (verbs == mg_cli_verbs)
        add(page, ".br\n\\fBmorgana \\-\\-version\\fR\n.SH DESCRIPTION\n", overview, "\n");
    mg_text_append(&page->roff, ".SH COMMANDS\n");
    for (const struct mg_verb *verb = verbs; verb->name; verb++) {
        if (!verb->summary)
            continue;
        MG_AUTO_FREE char *command = mg_text_format("%s %s", page->command, verb->name);
        MG_AUTO_FREE char *name = page_name(command);
        add(page, ".TP\n\\fB", name, "\\fR(1)\n");
        add(page, "", verb->summary, "\n");
        mg_cli_inspect(verb, write_page,
                       &(struct page){page->directory, command, verb->summary, page->error, NULL});
    }
    if (verbs != mg_cli_verbs)
        return;
    add_options(page, &(struct mg_syntax){0});
    add_table(page, "FILES", files);
    add_table(page, "EXIT STATUS", exit_statuses);
    add_examples(page, mg_cli_first_steps);
}

static void write_page(struct mg_grammar grammar, void *context)
{
    struct page *page = context;
    MG_AUTO_FREE char *name = page_name(page->command);
    add(page, ".TH ", name, " 1 ");
    add_date(page);
    mg_text_append(&page->roff, " \"morgana " MG_VERSION "\" \"morgana manual\"\n.nh\n.ad l\n");
    add(page, ".SH NAME\n", name, " \\- ");
    add(page, "", page->summary, "\n");
    add(page, ".SH SYNOPSIS\n\\fB", page->command, "\\fR");
    if (grammar.verbs)
        describe_group(page, grammar.verbs);
    else
        describe_verb(page, grammar.syntax);
    if (grammar.verbs != mg_cli_verbs)
        mg_text_append(&page->roff, ".SH SEE ALSO\n\\fBmorgana\\fR(1)\n");

    MG_AUTO_FREE char *path = mg_text_format("%s/%s.1", page->directory, name);
    MG_AUTO_FREE char *roff = page->roff;
    if (!*page->error->text)
        mg_path_write(path, roff, page->error);
}

int mg_cli_manual(char **arguments)
{
    const struct mg_syntax syntax = {
        .verb = "manual",
        .operands = "DIR",
        .summary = "Writes a man page for each command into a directory.",
        .example = "morgana manual ~/.local/share/man/man1",
    };
    struct mg_error error = {0};
    struct page page = {mg_cli_parse_one(&syntax, arguments), "morgana", "emulate a cluster of AMD GPUs",
                        &error, NULL};
    if (mg_path_make_directories(page.directory, 0777, &error))
        write_page((struct mg_grammar){.verbs = mg_cli_verbs}, &page);
    return *error.text ? mg_cli_fail("%s", error.text) : 0;
}
