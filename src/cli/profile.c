/* morgana profile: lists, shows, makes, imports and deletes profiles. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "cli/cli.h"
#include "profile/load.h"
#include "json/json.h"

#define GIBIBYTE (1024.0 * 1024.0 * 1024.0)

static void load(const char *name, struct mg_profile *profile)
{
    struct mg_error error;
    if (!mg_profile_load(name, profile, &error))
        mg_cli_misuse("%s", error.text);
}

static void print_row(const struct mg_profile_entry *entry)
{
    struct mg_profile profile;
    struct mg_error error;
    if (!mg_profile_load(entry->name, &profile, &error)) {
        printf("%-14s broken: %s\n", entry->name, error.text);
        return;
    }
    MG_AUTO_FREE char *counts = mg_text_format("%ux", (unsigned)mg_max(profile.nodes, 1));
    mg_text_append(&counts, profile.gpus_per_node ? "%u" : "N", profile.gpus_per_node);
    printf("%-14s %-8s %7.1f GiB  %-6s %-9s %s\n", entry->name, profile.target,
           (double)mg_profile_device_memory(&profile) / GIBIBYTE, counts,
           entry->built_in ? "built-in" : "yours", profile.product);
}

static int list(char **arguments)
{
    const struct mg_syntax syntax = {
        .verb = "profile list",
        .summary = "Lists the built-in profiles and yours.",
        .example = "morgana profile list",
    };
    mg_cli_parse(&syntax, arguments);
    size_t count;
    MG_AUTO_FREE struct mg_profile_entry *entries = mg_profile_list(&count);
    if (mg_cli_wants_json()) {
        json_t *names = json_array();
        for (size_t i = 0; i < count; i++)
            json_array_append_new(names, mg_json_text(entries[i].name));
        mg_cli_print_json(names);
        return 0;
    }
    printf("%-14s %-8s %11s  %-6s %-9s %s\n", "NAME", "TARGET", "MEMORY", "GPUS", "SOURCE", "PRODUCT");
    for (size_t i = 0; i < count; i++)
        print_row(&entries[i]);
    return 0;
}

static int show(char **arguments)
{
    const struct mg_syntax syntax = {
        .verb = "profile show",
        .operands = "PROFILE",
        .summary = "Prints every field of a profile, in the form that `profile import` reads.",
        .example = "morgana profile show mi300x > my-gpu.json",
    };
    struct mg_profile profile;
    load(mg_cli_parse_one(&syntax, arguments), &profile);
    mg_cli_print_json(mg_profile_to_json(&profile));
    return 0;
}

static int report(const char *done, const char *name, const char *path)
{
    if (mg_cli_wants_json())
        mg_cli_print_json(json_pack("{s:i, s:s, s:o}", "version", MG_RESULT_VERSION, "name", name, "path",
                                    mg_json_text(path)));
    else
        printf("%s the profile %s (%s)\n", done, name, path);
    return 0;
}

/* Never over another profile: its file is the only copy. */
static int save(const char *name, struct mg_profile *profile)
{
    char path[PATH_MAX];
    struct mg_error error;
    if (!mg_profile_user_path(name, path, &error))
        mg_cli_misuse("%s", error.text);
    if (mg_path_exists(path))
        return mg_cli_fail("the profile %s exists (%s): delete it first, or choose another name", name, path);
    if (mg_profile_load(name, &(struct mg_profile){0}, &error))
        return mg_cli_fail("the name %s is taken: choose another", name);

    memmove(profile->name, name, strlen(name) + 1);
    json_auto_t *document = mg_profile_to_json(profile);
    MG_AUTO_FREE char *directory = mg_path_parent(path);
    if (!mg_path_make_directories(directory, 0777, &error) || !mg_json_write(path, document, &error))
        return mg_cli_fail("%s", error.text);
    return report("Saved", name, path);
}

static int create(char **arguments)
{
    const char *base = MG_DEFAULT_PROFILE, *vram = NULL;
    uint32_t nodes = 0, gpus = 0, nics = UINT32_MAX;
    const struct mg_option options[] = {
        {"base", 0, "PROFILE", "the profile to start from (default: " MG_DEFAULT_PROFILE ")", .text = &base},
        {"vram", 0, "SIZE", "the memory of each GPU", .text = &vram},
        {"num-nodes", 0, "N", "nodes, unless a run says otherwise", .count = &nodes, 1, MG_MAX_NODES},
        {"gpus-per-node", 0, "N", "GPUs in each node, likewise", .count = &gpus, 1, MG_MAX_GPUS},
        {"nics-per-node", 0, "N", "RDMA NICs in each node, likewise", .count = &nics, 0, MG_MAX_NICS},
        {0},
    };
    const struct mg_syntax syntax = {
        .verb = "profile create",
        .operands = "NAME",
        .summary = "Saves a profile of your own.",
        .example = "morgana profile create pod --base mi300x --num-nodes 2 --gpus-per-node 4",
        .options = options,
    };
    const char *name = mg_cli_parse_one(&syntax, arguments);
    struct mg_profile profile;
    struct mg_error error;
    load(base, &profile);
    if (vram && !mg_profile_set_vram(&profile, vram, &error))
        mg_cli_misuse("%s", error.text);
    profile.nodes = nodes ? nodes : profile.nodes;
    profile.gpus_per_node = gpus ? gpus : profile.gpus_per_node;
    profile.nics_per_node = nics != UINT32_MAX ? nics : profile.nics_per_node;
    return save(name, &profile);
}

static int import(char **arguments)
{
    const char *name = NULL;
    const struct mg_option options[] = {
        {"name", 0, "NAME", "save it under this name instead of its own", .text = &name},
        {0},
    };
    const struct mg_syntax syntax = {
        .verb = "profile import",
        .operands = "FILE",
        .summary = "Checks the profile in a JSON file (- for stdin), and saves it as your own.",
        .example = "morgana profile import my-gpu.json --name my-gpu",
        .options = options,
    };
    const char *file = mg_cli_parse_one(&syntax, arguments);
    struct mg_profile profile;
    struct mg_error error;
    if (!mg_profile_read(strcmp(file, "-") == 0 ? NULL : file, &profile, &error))
        mg_cli_misuse("%s", error.text);
    return save(name ? name : profile.name, &profile);
}

static int delete_profile(char **arguments)
{
    bool force = false;
    const struct mg_option options[] = {
        {"force", 'f', .help = "succeed even if there is no such profile", .flag = &force},
        {0},
    };
    const struct mg_syntax syntax = {
        .verb = "profile delete",
        .operands = "PROFILE",
        .summary = "Deletes a profile of your own.",
        .example = "morgana profile delete my-gpu",
        .options = options,
    };
    const char *name = mg_cli_parse_one(&syntax, arguments);
    char path[PATH_MAX];
    struct mg_error error;
    if (!mg_profile_user_path(name, path, &error))
        mg_cli_misuse("%s", error.text);
    MG_AUTO_FREE char *file = mg_profile_find_file(name); /* One that was put there may have capitals. */
    if (file)
        return unlink(file) == 0 ? report("Deleted", name, file) : mg_cli_fail("cannot delete %s: %m", file);
    if (mg_profile_load(name, &(struct mg_profile){0}, &error))
        return mg_cli_fail("the profile %s is built in, and cannot be deleted", name);
    if (!force)
        mg_cli_misuse("%s", error.text);
    return report("There was nothing to delete of", name, path);
}

int mg_cli_profile(char **arguments)
{
    static const struct mg_verb verbs[] = {
        {"list", "list the profiles", list},
        {"show", "print a profile", show},
        {"create", "save a variation of a profile", create},
        {"import", "save a profile from a file", import},
        {"delete", "delete a profile of your own", delete_profile},
        {0},
    };
    return mg_cli_dispatch("morgana profile", verbs, arguments);
}
