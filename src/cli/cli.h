/* What the verbs share: options, help, and the way in which they report results and failures. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"
#include "base/text.h"

enum {
    MG_EXIT_FAILURE = 1, /* morgana's own */
    MG_EXIT_USAGE = 2,
};

/* An option stores into whichever of `flag`, `text`, `count` and `list` it names. */
struct mg_option {
    const char *name; /* Without its dashes. NULL ends a table. */
    char letter;
    const char *value_name;
    const char *help;
    bool *flag;
    const char **text;
    uint32_t *count;
    uint32_t least, most; /* Of `count`. */
    struct mg_words *list;
};

struct mg_syntax {
    const char *verb;     /* "sdk install" */
    const char *operands; /* As the help shows them, or NULL if there may be none. */
    const char *summary;
    const char *example;
    const struct mg_option *options;
    const struct mg_option *shared_options[3]; /* Tables that other verbs have too. */
    bool takes_command;                        /* Options end at the first operand. */
};

/* Reads the options, --json, -v and --help among them, from the NULL-terminated arguments that follow the
 * verb. Returns the operands, NULL-terminated. Ends the process after help or a mistake. */
char **mg_cli_parse(const struct mg_syntax *syntax, char **arguments);

/* The same, for a verb that takes exactly one operand. */
const char *mg_cli_parse_one(const struct mg_syntax *syntax, char **arguments);

struct mg_verb {
    const char *name; /* NULL ends a table. */
    const char *summary;
    int (*run)(char **arguments);
};

/* Runs the verb that the arguments name. `group` is "morgana" or such as "morgana sdk". */
int mg_cli_dispatch(const char *group, const struct mg_verb *verbs, char **arguments);

bool mg_cli_wants_json(void);

/* Prints a document on stdout, and releases it. */
void mg_cli_print_json(json_t *document);

/* Both print one line on stderr, as JSON under --json. The first returns MG_EXIT_FAILURE. */
int mg_cli_fail(const char *format, ...) MG_PRINTF(1);
_Noreturn void mg_cli_misuse(const char *format, ...) MG_PRINTF(1);

/* The verbs. Each takes the arguments after its name, and returns the exit status. */
int mg_cli_run(char **arguments);
int mg_cli_suite(char **arguments);
int mg_cli_ps(char **arguments);
int mg_cli_exec(char **arguments);
int mg_cli_profile(char **arguments);
int mg_cli_env(char **arguments);
int mg_cli_doctor(char **arguments);
int mg_cli_sdk(char **arguments);
int mg_cli_disasm(char **arguments);
