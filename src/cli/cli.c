/* Reads options and verbs, and prints results and failures. */
#include "cli/cli.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/error.h"
#include "base/log.h"
#include "cli/help.h"
#include "json/json.h"

static bool wants_json, wants_verbose, wants_help;
static bool json_follows; /* While options are read, so that a mistake before --json is in JSON too. */
static struct mg_given *given;
static size_t given_count, given_capacity;

static struct inspection {
    void (*look)(struct mg_grammar grammar, void *context);
    void *context;
    jmp_buf end;
} * inspection;

static const struct mg_option common_options[] = {
    {.name = "json", .help = "report in JSON", .flag = &wants_json},
    {.name = "verbose", .letter = 'v', .help = "say what morgana is doing", .flag = &wants_verbose},
    {.name = "help", .letter = 'h', .help = "show this help", .flag = &wants_help},
    {0},
};

bool mg_cli_wants_json(void)
{
    return wants_json;
}

void mg_cli_print_json(json_t *document)
{
    json_dumpf(document, stdout, JSON_INDENT(2) | MG_JSON_DIGITS);
    putchar('\n');
    json_decref(document);
}

static void report(const char *format, va_list arguments)
{
    char text[2 * sizeof(struct mg_error)];
    vsnprintf(text, sizeof text, format, arguments);
    if (wants_json || json_follows)
        mg_json_log(json_pack("{s:o}", "error", mg_json_text(text)));
    else
        mg_log("%s", text);
}

int mg_cli_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(format, arguments);
    va_end(arguments);
    return MG_EXIT_FAILURE;
}

void mg_cli_misuse(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(format, arguments);
    va_end(arguments);
    exit(MG_EXIT_USAGE);
}

void mg_cli_inspect(const struct mg_verb *verb, void (*look)(struct mg_grammar grammar, void *context),
                    void *context)
{
    struct inspection own = {.look = look, .context = context};
    struct inspection *outer = inspection;
    inspection = &own;
    if (!setjmp(own.end))
        verb->run((char *[]){NULL});
    inspection = outer;
}

/* A verb's tables point to its local variables, so they can be seen only from inside it. */
static void submit_to_inspection(struct mg_grammar grammar)
{
    if (!inspection)
        return;
    inspection->look(grammar, inspection->context);
    longjmp(inspection->end, 1);
}

const struct mg_option *mg_cli_option_at(const struct mg_syntax *syntax, size_t index)
{
    const struct mg_option *tables[MG_COUNT(syntax->shared_options) + 2] = {syntax->options};
    memcpy(tables + 1, syntax->shared_options, sizeof syntax->shared_options);
    tables[MG_COUNT(tables) - 1] = common_options;
    for (size_t i = 0; i < MG_COUNT(tables); i++)
        for (const struct mg_option *option = tables[i]; option && option->name; option++)
            if (index-- == 0)
                return option;
    return NULL;
}

/* torchrun writes its options with '_' as well as '-', so both are taken. */
static bool has_name(const struct mg_option *option, const char *name, size_t length)
{
    if (strlen(option->name) != length)
        return false;
    for (size_t i = 0; i < length; i++)
        if (option->name[i] != (name[i] == '_' ? '-' : name[i]))
            return false;
    return true;
}

const struct mg_option *mg_cli_find_option(const struct mg_syntax *syntax, const char *dashes,
                                           const char *name, size_t length)
{
    const struct mg_option *option;
    for (size_t i = 0; (option = mg_cli_option_at(syntax, i)); i++)
        if (dashes[1] ? has_name(option, name, length) : option->letter == *name)
            break;
    return option;
}

static const struct mg_option *require_option(const struct mg_syntax *syntax, const char *dashes,
                                              const char *name, size_t length)
{
    const struct mg_option *option = mg_cli_find_option(syntax, dashes, name, length);
    if (option && option->refusal)
        mg_cli_misuse("%s%.*s has no meaning in morgana: %s", dashes, (int)length, name, option->refusal);
    if (option)
        return option;
    MG_AUTO_FREE char *choices = NULL;
    for (size_t i = 0; (option = mg_cli_option_at(syntax, i)); i++)
        if (mg_cli_is_listed(option))
            mg_text_append(&choices, "%s--%s", choices ? ", " : "", option->name);
    mg_cli_misuse("unknown option '%s%.*s' (choose from %s)", dashes, (int)length, name, choices);
}

const struct mg_given *mg_cli_given(void)
{
    given = mg_alloc_grow(given, &given_capacity, given_count + 1, sizeof *given);
    given[given_count] = (struct mg_given){0};
    return given;
}

static void store(const struct mg_option *option, const char *value)
{
    if (!option->flag && !(value && *value))
        mg_cli_misuse("--%s needs a value (%s)", option->name, option->value_name);
    given = mg_alloc_grow(given, &given_capacity, given_count + 1, sizeof *given);
    given[given_count++] = (struct mg_given){option, value};
    if (option->flag)
        *option->flag = true;
    if (option->text)
        *option->text = value;
    if (option->list)
        mg_words_add(option->list, "%s", value);
    if (option->count && (!mg_text_to_number(value, option->count) || *option->count < option->least ||
                          *option->count > option->most))
        mg_cli_misuse("--%s takes a whole number from %u to %u, not '%s'", option->name, option->least,
                      option->most, value);
}

/* Both read the option at `next`, and return the argument after it and its value. */
static char **read_long_option(const struct mg_syntax *syntax, char **next)
{
    const char *name = *next++ + 2;
    size_t length = strcspn(name, "=");
    const struct mg_option *option = require_option(syntax, "--", name, length);
    if (option->flag && name[length])
        mg_cli_misuse("--%s takes no value", option->name);
    if (option->flag)
        store(option, NULL);
    else if (name[length])
        store(option, name + length + 1);
    else
        store(option, *next && strcmp(*next, "--") != 0 ? *next++ : NULL);
    return next;
}

static char **read_letters(const struct mg_syntax *syntax, char **next)
{
    for (const char *letter = *next++ + 1; *letter; letter++) {
        const struct mg_option *option = require_option(syntax, "-", letter, 1);
        if (!option->flag) {
            store(option, letter[1] ? letter + 1 : *next++);
            break;
        }
        store(option, NULL);
    }
    return next;
}

static bool mentions_json(char *const *arguments)
{
    for (; *arguments && strcmp(*arguments, "--") != 0; arguments++)
        if (strcmp(*arguments, "--json") == 0)
            return true;
    return false;
}

char **mg_cli_parse(const struct mg_syntax *syntax, char **arguments)
{
    submit_to_inspection((struct mg_grammar){.syntax = syntax});
    json_follows = mentions_json(arguments);
    size_t operand_count = 0;
    bool options_ended = false;
    for (char **next = arguments; *next;) {
        const char *word = *next;
        if (options_ended || word[0] != '-' || !word[1]) {
            arguments[operand_count++] = *next++;
            options_ended |= syntax->takes_command;
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
            next++;
        } else {
            next = word[1] == '-' ? read_long_option(syntax, next) : read_letters(syntax, next);
        }
    }
    arguments[operand_count] = NULL;
    json_follows = false;

    if (wants_help) {
        mg_cli_print_help(syntax);
        exit(0);
    }
    if (wants_verbose)
        setenv("MORGANA_VERBOSE", "1", 1);
    if (operand_count && !syntax->operands)
        mg_cli_misuse("%s does not take '%s'", syntax->verb, arguments[0]);
    if (!operand_count && syntax->takes_command && !(syntax->needs_no_command && syntax->needs_no_command()))
        mg_cli_misuse("no command given (morgana %s [OPTION...] %s)", syntax->verb, syntax->operands);
    return arguments;
}

const char *mg_cli_parse_one(const struct mg_syntax *syntax, char **arguments)
{
    char **operands = mg_cli_parse(syntax, arguments);
    if (!operands[0] || operands[1])
        mg_cli_misuse("%s takes one %s", syntax->verb, syntax->operands);
    return operands[0];
}

int mg_cli_dispatch(const char *group, const struct mg_verb *verbs, char **arguments)
{
    submit_to_inspection((struct mg_grammar){.verbs = verbs});
    json_follows = mentions_json(arguments);
    const struct mg_syntax before_verb = {0};
    while (*arguments && arguments[0][0] == '-' && strspn(*arguments, "-") < strlen(*arguments))
        arguments = (arguments[0][1] == '-' ? read_long_option : read_letters)(&before_verb, arguments);
    if (*arguments && strcmp(*arguments, "help") == 0) {
        wants_help = true;
        arguments++;
    }

    MG_AUTO_FREE char *choices = NULL;
    for (const struct mg_verb *verb = verbs; verb->name; verb++) {
        if (*arguments && strcmp(*arguments, verb->name) == 0)
            return verb->run(arguments + 1);
        if (verb->summary)
            mg_text_append(&choices, "%s%s", choices ? ", " : "", verb->name);
    }
    if (*arguments)
        mg_cli_misuse("unknown command '%s' (choose from %s)", *arguments, choices);
    if (!wants_help)
        mg_cli_misuse("'%s' needs a command (choose from %s)", group, choices);
    mg_cli_print_verbs(group, verbs);
    return 0;
}
