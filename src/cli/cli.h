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

#define MG_RESULT_VERSION 1 /* Of the objects that --json prints. */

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
    const char *choices; /* What a shell offers for its value, with spaces between. See also complete.c. */
    const char
        *refusal; /* Makes it an option of another tool, which is unlisted and refused for this reason. */
    bool unlisted;
};

struct mg_syntax {
    const char *verb;     /* "sdk install" */
    const char *operands; /* As the help shows them, or NULL if there may be none. */
    const char *summary;
    const char *example; /* Lines for a shell. Those that start with "# " explain the next. */
    const struct mg_option *options;
    const struct mg_option *shared_options[7]; /* Tables that are kept in other files. */
    bool takes_command;                        /* Options end at the first operand. */
    bool (*needs_no_command)(void);            /* Unless it is NULL, asked when there is none. */
};

/* Reads the options, --json, -v and --help among them, from the NULL-terminated arguments that follow the
 * verb. Returns the operands, NULL-terminated. Ends the process after help or a mistake. */
char **mg_cli_parse(const struct mg_syntax *syntax, char **arguments);

/* The same, for a verb that takes exactly one operand. */
const char *mg_cli_parse_one(const struct mg_syntax *syntax, char **arguments);

/* Counts through all of a verb's options, and returns NULL after the last. */
const struct mg_option *mg_cli_option_at(const struct mg_syntax *syntax, size_t index);

/* Finds an option by its name, or by its letter where `dashes` is "-". NULL if there is none. */
const struct mg_option *mg_cli_find_option(const struct mg_syntax *syntax, const char *dashes,
                                           const char *name, size_t length);

static inline bool mg_cli_is_listed(const struct mg_option *option)
{
    return !option->unlisted && !option->refusal;
}

/* The options that have been read, in their order. One whose `option` is NULL ends them. */
const struct mg_given {
    const struct mg_option *option;
    const char *value; /* NULL for a flag. */
} * mg_cli_given(void);

struct mg_verb {
    const char *name;    /* NULL ends a table. */
    const char *summary; /* NULL for a verb that only programs use. */
    int (*run)(char **arguments);
};

extern const struct mg_verb mg_cli_verbs[];

/* Runs the verb that the arguments name. `group` is "morgana" or such as "morgana sdk". */
int mg_cli_dispatch(const char *group, const struct mg_verb *verbs, char **arguments);

/* What a verb accepts: further verbs, or else options and operands. */
struct mg_grammar {
    const struct mg_verb *verbs;
    const struct mg_syntax *syntax;
};

/* Shows `look` the grammar of a verb, and does not run it: the verb gets only as far as mg_cli_parse or
 * mg_cli_dispatch, so it must do nothing before those. `look` may inspect further verbs. */
void mg_cli_inspect(const struct mg_verb *verb, void (*look)(struct mg_grammar grammar, void *context),
                    void *context);

bool mg_cli_wants_json(void);

/* Prints a document on stdout, and releases it. */
void mg_cli_print_json(json_t *document);

/* Both print one line on stderr, as JSON under --json. The first returns MG_EXIT_FAILURE. */
int mg_cli_fail(const char *format, ...) MG_PRINTF(1);
_Noreturn void mg_cli_misuse(const char *format, ...) MG_PRINTF(1);

/* The verbs. Each takes the arguments after its name, and returns the exit status. */
int mg_cli_run(char **arguments);
int mg_cli_demo(char **arguments);
int mg_cli_suite(char **arguments);
int mg_cli_report(char **arguments);
int mg_cli_ps(char **arguments);
int mg_cli_exec(char **arguments);
int mg_cli_profile(char **arguments);
int mg_cli_env(char **arguments);
int mg_cli_doctor(char **arguments);
int mg_cli_sdk(char **arguments);
int mg_cli_completion(char **arguments);
int mg_cli_complete(char **arguments);
int mg_cli_manual(char **arguments);
int mg_cli_disasm(char **arguments);
