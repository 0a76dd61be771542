/* morgana env: prints the commands that give a shell an emulated GPU, or take it away. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "cli/device.h"
#include "launch/activation.h"
#include "json/json.h"

static bool is_fish(const char *shell)
{
    if (!shell) {
        MG_AUTO_FREE char *path = mg_text_format("/proc/%d/comm", getppid());
        MG_AUTO_FREE char *parent = mg_path_read(path, NULL);
        return parent && strcmp(parent, "fish\n") == 0;
    }
    if (mg_words_contain(MG_WORDS("bash", "zsh", "fish", "sh"), shell))
        return strcmp(shell, "fish") == 0;
    mg_cli_misuse("unknown shell '%s' (choose from bash, zsh, fish, sh)", shell);
}

/* A value of NULL removes the variable. Inside single quotes, only fish gives a backslash a meaning. */
static void print_change(const char *name, const char *value, bool fish)
{
    if (!value) {
        printf(fish ? "set -e %s;\n" : "unset %s;\n", name);
        return;
    }
    printf(fish ? "set -gx %s '" : "export %s='", name);
    for (; *value; value++) {
        if (*value == '\'' || (fish && *value == '\\'))
            printf(fish ? "\\%c" : "'\\%c'", *value);
        else
            putchar(*value);
    }
    puts("';");
}

/* Adds the names of the variables that one environment has and the other does not have alike. */
static void add_differences(struct mg_words *names, char *const *one, char *const *other)
{
    for (; one && *one; one++) {
        MG_AUTO_FREE char *name = mg_text_format("%.*s", (int)strcspn(*one, "="), *one);
        if (!mg_words_contain(other, *one) && !mg_words_contain(names->items, name))
            mg_words_add(names, "%s", name);
    }
}

static void print_changes(char *const *before, bool fish)
{
    MG_AUTO_WORDS struct mg_words names = {0};
    add_differences(&names, before, environ);
    add_differences(&names, environ, before);
    json_auto_t *changes = json_object();
    for (size_t i = 0; i < names.count; i++) {
        if (mg_cli_wants_json())
            json_object_set_new(changes, names.items[i], mg_json_text(getenv(names.items[i])));
        else
            print_change(names.items[i], getenv(names.items[i]), fish);
    }
    if (mg_cli_wants_json())
        mg_cli_print_json(json_incref(changes));
}

int mg_cli_env(char **arguments)
{
    const char *given_venv = NULL, *shell = NULL;
    bool unset = false;
    const struct mg_option options[] = {
        {"unset", .help = "take the GPU away again", .flag = &unset},
        {"venv", 0, "DIR", "activate this virtual environment (default: the active one, or .venv*)",
         .text = &given_venv},
        {"shell", 0, "NAME", "bash, zsh, fish or sh (default: the caller)", .text = &shell,
         .choices = "bash zsh fish sh"},
        {0},
    };
    const struct mg_syntax syntax = {
        .verb = "env",
        .summary = "Prints the commands that give the current shell an emulated GPU.",
        .example = "eval \"$(morgana env --profile strix-halo)\"\n"
                   "# Take the GPU away again\n"
                   "eval \"$(morgana env --unset)\"",
        .options = options,
        .shared_options = {mg_cli_device_options},
    };
    mg_cli_parse(&syntax, arguments);
    bool fish = is_fish(shell);
    struct mg_node_config node = {.in_process = true};
    mg_cli_choose_device(&node, 1);
    struct mg_error error;
    MG_AUTO_FREE char *venv = NULL;
    if (!unset && !mg_activation_find_venv(given_venv, &venv, &error))
        mg_cli_misuse("%s", error.text);

    MG_AUTO_WORDS struct mg_words before = {0};
    mg_words_add_all(&before, environ);
    mg_activation_undo();
    if (!unset && !mg_activation_apply(&node, venv, &error))
        return mg_cli_fail("%s", error.text);
    print_changes(before.items, fish);
    return 0;
}
