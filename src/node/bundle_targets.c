/* Which code objects of an offload bundle a GPU can run. */
#include "node/bundle_targets.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define TRIPLE "-amd-amdhsa-"
#define NAME_SIZE 64

/* From LLVM's list of generic processors. */
static const struct {
    const char *generic, *target;
} families[] = {
    {"gfx9-4-generic", "gfx942"},
    {"gfx9-4-generic", "gfx950"},
    {"gfx11-generic", "gfx1100"},
    {"gfx11-generic", "gfx1151"},
};

/* What follows the triple: "gfx942:xnack-". Returns false for the host's entry. */
static bool read_name(const struct mg_bundle_entry *entry, char name[NAME_SIZE])
{
    const char *triple = memmem(entry->id, entry->id_length, TRIPLE, strlen(TRIPLE));
    if (!triple)
        return false;
    const char *end = entry->id + entry->id_length;
    const char *at = triple + strlen(TRIPLE);
    at += at < end && *at == '-';
    size_t length = 0;
    for (; at < end && length + 1 < NAME_SIZE; at++)
        name[length++] = isgraph((unsigned char)*at) ? *at : '?';
    name[length] = '\0';
    return true;
}

bool mg_bundle_entry_suits(const struct mg_bundle_entry *entry, const char *target)
{
    char name[NAME_SIZE];
    if (!read_name(entry, name) || strstr(name, ":xnack+") || strstr(name, ":sramecc-"))
        return false;
    name[strcspn(name, ":")] = '\0';
    for (size_t i = 0; i < MG_COUNT(families); i++)
        if (strcmp(name, families[i].generic) == 0 && strcmp(target, families[i].target) == 0)
            return true;
    return strcmp(name, target) == 0 || strcmp(name, "amdgcnspirv") == 0;
}

struct mg_bundle_targets mg_bundle_list_targets(const struct mg_bundle *bundle, const char *target)
{
    struct mg_bundle_targets targets = {0};
    for (uint64_t i = 0; i < bundle->entry_count; i++) {
        struct mg_bundle_entry entry = mg_isa_bundle_entry(bundle, i);
        char name[NAME_SIZE];
        size_t used = strlen(targets.names);
        if (read_name(&entry, name))
            snprintf(targets.names + used, sizeof targets.names - used, "%s%s", used ? ", " : "", name);
        targets.runnable |= mg_bundle_entry_suits(&entry, target);
    }
    return targets;
}
