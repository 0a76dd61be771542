/* morgana complete WORD...: tells a shell what can take the place of the last word of a command line.
 *
 * The first line of the answer is "files", "directories", "command N" (the last N words are a command of
 * their own), or "words", which is followed by a line for each: the word, a tab and a description. */
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"
#include "launch/registry.h"
#include "profile/load.h"
#include "json/json.h"

static void offer(const char *typed, const char *word, const char *description)
{
    if (mg_text_starts_with(word, typed) && !strpbrk(word, "\t\n"))
        printf("%s\t%s\n", word, description);
}

static void offer_choices(const char *typed, const char *choices)
{
    MG_AUTO_FREE char *words = mg_text_format("%s", choices);
    for (char *rest = words, *word; (word = strsep(&rest, " "));)
        offer(typed, word, "");
}

static void offer_profiles(const char *typed, bool as_targets)
{
    size_t count;
    MG_AUTO_FREE struct mg_profile_entry *entries = mg_profile_list(&count);
    MG_AUTO_WORDS struct mg_words offered = {0};
    for (size_t i = 0; i < count; i++) {
        struct mg_profile profile;
        if (!mg_profile_load(entries[i].name, &profile, &(struct mg_error){0}))
            continue;
        const char *word = as_targets ? profile.target : entries[i].name;
        if (!mg_words_contain(offered.items, word))
            offer(typed, word, as_targets ? "" : profile.target);
        mg_words_add(&offered, "%s", word);
    }
}

static void offer_runs(const char *typed)
{
    json_auto_t *runs = mg_registry_live_runs(&(struct mg_error){0});
    for (size_t i = 0; i < json_array_size(runs); i++) {
        MG_AUTO_FREE char *command = mg_json_show(json_object_get(json_array_get(runs, i), "command"));
        offer(typed, mg_json_get_text(json_array_get(runs, i), "run_id"), command);
    }
}

/* The name that the help gives to a value says what kind it is. */
static void complete_value(const char *typed, const char *kind, const char *choices)
{
    bool is_profile = strcmp(kind, "PROFILE") == 0;
    if (strstr(kind, "DIR")) {
        puts("directories");
        return;
    }
    if ((strstr(kind, "FILE") && !is_profile) || strstr(kind, "PATH") ||
        (is_profile && (*typed == '.' || strchr(typed, '/')))) {
        puts("files");
        return;
    }
    puts("words");
    if (choices)
        offer_choices(typed, choices);
    else if (is_profile || strcmp(kind, "TARGET") == 0)
        offer_profiles(typed, !is_profile);
    else if (strcmp(kind, "RUN") == 0)
        offer_runs(typed);
    else if (strchr(kind, '|'))
        for (const char *word = kind; *word; word += strcspn(word, "|"), word += *word == '|') {
            MG_AUTO_FREE char *alternative = mg_text_format("%.*s", (int)strcspn(word, "|"), word);
            offer(typed, alternative, "");
        }
}

static void complete_option(const char *typed, const struct mg_syntax *syntax)
{
    puts("words");
    const struct mg_option *option;
    for (size_t i = 0; (option = mg_cli_option_at(syntax, i)); i++) {
        MG_AUTO_FREE char *word = mg_text_format("--%s", option->name);
        if (mg_cli_is_listed(option))
            offer(typed, word, option->help);
    }
}

/* The option whose value is the word after this one, or NULL. */
static const struct mg_option *option_awaiting_value(const struct mg_syntax *syntax, const char *word)
{
    const struct mg_option *option = NULL;
    if (word[1] == '-')
        option = mg_cli_find_option(syntax, "--", word + 2, strlen(word + 2));
    else
        for (const char *letter = word + 1; *letter; letter++) {
            option = mg_cli_find_option(syntax, "-", letter, 1);
            if (!option || (option->value_name && letter[1]))
                return NULL;
        }
    return option && option->value_name ? option : NULL;
}

static void complete_operand(char *const *words, const struct mg_syntax *syntax)
{
    size_t count = 1;
    while (words[count])
        count++;
    if (!syntax->operands)
        complete_option(words[count - 1], syntax);
    else if (strstr(syntax->operands, "COMMAND"))
        printf("command %zu\n", count);
    else
        complete_value(words[count - 1], syntax->operands, NULL);
}

static void complete_arguments(char *const *words, const struct mg_syntax *syntax)
{
    for (; words[1]; words++) {
        bool ends_options = strcmp(*words, "--") == 0;
        if (ends_options || (**words != '-' && syntax->takes_command)) {
            complete_operand(words + ends_options, syntax);
            return;
        }
        const struct mg_option *option = **words == '-' ? option_awaiting_value(syntax, *words) : NULL;
        if (option && !(++words)[1]) {
            complete_value(*words, option->value_name, option->choices);
            return;
        }
    }
    if (**words == '-')
        complete_option(*words, syntax);
    else
        complete_operand(words, syntax);
}

static void complete(struct mg_grammar grammar, void *context)
{
    char **words = context;
    if (grammar.syntax) {
        complete_arguments(words, grammar.syntax);
        return;
    }
    while (words[1] && (**words == '-' || strcmp(*words, "help") == 0))
        words++;
    if (**words == '-') {
        complete_option(*words, &(struct mg_syntax){0});
        if (grammar.verbs == mg_cli_verbs)
            offer(*words, "--version", "show the version");
        return;
    }
    if (!words[1])
        puts("words");
    for (const struct mg_verb *verb = grammar.verbs; verb->name; verb++) {
        if (verb->summary && !words[1])
            offer(*words, verb->name, verb->summary);
        else if (verb->summary && strcmp(*words, verb->name) == 0)
            mg_cli_inspect(verb, complete, words + 1);
    }
}

int mg_cli_complete(char **arguments)
{
    if (!*arguments)
        mg_cli_misuse("complete takes the words of a command line, of which the last may be empty");
    complete((struct mg_grammar){.verbs = mg_cli_verbs}, arguments);
    return 0;
}
