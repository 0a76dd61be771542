/* Reads options and verbs, and prints help, results and failures. */
#include "cli/cli.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/log.h"
#include "json/json.h"

static bool wants_json, wants_verbose, wants_help;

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
    if (wants_json)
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

/* Counts through all of a verb's tables, and returns NULL after the last. */
static const struct mg_option *option_at(const struct mg_syntax *syntax, size_t index)
{
    const struct mg_option *tables[] = {syntax->options, syntax->shared_options[0], syntax->shared_options[1],
                                        syntax->shared_options[2], common_options};
    for (size_t i = 0; i < MG_COUNT(tables); i++)
        for (const struct mg_option *option = tables[i]; option && option->name; option++)
            if (index-- == 0)
                return option;
    return NULL;
}

static _Noreturn void print_help(const struct mg_syntax *syntax)
{
    printf("Usage: morgana %s [OPTION...]%s%s\n\n%s\n\n", syntax->verb, syntax->operands ? " " : "",
           syntax->operands ? syntax->operands : "", syntax->summary);
    const struct mg_option *option;
    for (size_t i = 0; (option = option_at(syntax, i)); i++) {
        MG_AUTO_FREE char *form =
            option->letter ? mg_text_format("-%c, ", option->letter) : mg_text_format("    ");
        mg_text_append(&form, "--%s %s", option->name, option->value_name ? option->value_name : "");
        printf("  %-26s %s\n", form, option->help);
    }
    if (syntax->example)
        printf("\nExample: %s\n", syntax->example);
    exit(0);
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

/* Finds an option by its name, or by its letter where `dashes` is "-". */
static const struct mg_option *find_option(const struct mg_syntax *syntax, const char *dashes,
                                           const char *name, size_t length)
{
    MG_AUTO_FREE char *choices = NULL;
    const struct mg_option *option;
    for (size_t i = 0; (option = option_at(syntax, i)); i++) {
        if (dashes[1] ? has_name(option, name, length) : option->letter == *name)
            return option;
        mg_text_append(&choices, "%s--%s", choices ? ", " : "", option->name);
    }
    mg_cli_misuse("unknown option '%s%.*s' (choose from %s)", dashes, (int)length, name, choices);
}

static void store(const struct mg_option *option, const char *value)
{
    if (!value)
        mg_cli_misuse("--%s needs a value (%s)", option->name, option->value_name);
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
    const struct mg_option *option = find_option(syntax, "--", name, length);
    if (option->flag && name[length])
        mg_cli_misuse("--%s takes no value", option->name);
    if (option->flag)
        *option->flag = true;
    else if (name[length])
        store(option, name + length + 1);
    else
        store(option, *next && strcmp(*next, "--") != 0 ? *next++ : NULL);
    return next;
}

static char **read_letters(const struct mg_syntax *syntax, char **next)
{
    for (const char *letter = *next++ + 1; *letter; letter++) {
        const struct mg_option *option = find_option(syntax, "-", letter, 1);
        if (!option->flag) {
            store(option, letter[1] ? letter + 1 : *next++);
            break;
        }
        *option->flag = true;
    }
    return next;
}

char **mg_cli_parse(const struct mg_syntax *syntax, char **arguments)
{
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

    if (wants_help)
        print_help(syntax);
    if (wants_verbose)
        setenv("MORGANA_VERBOSE", "1", 1);
    if (operand_count && !syntax->operands)
        mg_cli_misuse("%s does not take '%s'", syntax->verb, arguments[0]);
    if (!operand_count && syntax->takes_command)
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
    const struct mg_syntax before_verb = {0};
    while (*arguments && arguments[0][0] == '-' && strspn(*arguments, "-") < strlen(*arguments))
        arguments = (arguments[0][1] == '-' ? read_long_option : read_letters)(&before_verb, arguments);

    MG_AUTO_FREE char *choices = NULL;
    for (const struct mg_verb *verb = verbs; verb->name; verb++) {
        if (*arguments && strcmp(*arguments, verb->name) == 0)
            return verb->run(arguments + 1);
        mg_text_append(&choices, "%s%s", choices ? ", " : "", verb->name);
    }
    if (*arguments && strcmp(*arguments, "help") != 0)
        mg_cli_misuse("unknown command '%s' (choose from %s)", *arguments, choices);
    if (!*arguments && !wants_help)
        mg_cli_misuse("'%s' needs a command (choose from %s)", group, choices);

    printf("Usage: %s COMMAND [OPTION...]\n\n", group);
    for (const struct mg_verb *verb = verbs; verb->name; verb++)
        printf("  %-9s %s\n", verb->name, verb->summary);
    printf("\n'%s COMMAND --help' lists the options of a command.\n", group);
    return 0;
}
