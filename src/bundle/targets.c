/* Matches the target IDs of code objects with GPUs. */
#include "bundle/targets.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "isa/target.h"
#include "profile/profile.h"

#define TRIPLE "-amd-amdhsa-"
#define XNACK_ON ":xnack+"
#define NAME_SIZE 64

struct mg_target_id mg_bundle_target_id(const char *target, bool wants_xnack)
{
    enum mg_target known;
    bool is_on = wants_xnack && mg_isa_find_target(target, &known) && mg_isa_features(known)->has_xnack;
    struct mg_target_id id;
    snprintf(id.text, sizeof id.text, "%s%s", target, is_on ? XNACK_ON : "");
    return id;
}

bool mg_bundle_wants_xnack(void)
{
    const char *setting = getenv("HSA_XNACK");
    return setting && strcmp(setting, "1") == 0;
}

/* What follows the triple: "gfx942:xnack-". It is empty for the host's entry. */
static const char *find_target_id(const struct mg_bundle_entry *entry, size_t *length)
{
    const char *triple = memmem(entry->id, entry->id_length, TRIPLE, strlen(TRIPLE));
    const char *end = entry->id + entry->id_length;
    const char *id = triple ? triple + strlen(TRIPLE) : end;
    id += id < end && *id == '-';
    *length = (size_t)(end - id);
    return id;
}

static void make_printable(char name[NAME_SIZE], const char *id, size_t length)
{
    length = mg_min(length, NAME_SIZE - 1);
    for (size_t i = 0; i < length; i++)
        name[i] = isgraph((unsigned char)id[i]) ? id[i] : '?';
    name[length] = '\0';
}

static bool id_suits(const char *id, size_t length, const char *target_id)
{
    char name[NAME_SIZE], target[NAME_SIZE];
    make_printable(name, id, length);
    if (strstr(name, strstr(target_id, XNACK_ON) ? ":xnack-" : XNACK_ON) || strstr(name, ":sramecc-"))
        return false;
    name[strcspn(name, ":")] = '\0';
    make_printable(target, target_id, strcspn(target_id, ":"));
    enum mg_target known;
    const char *generic = mg_isa_find_target(target, &known) ? mg_isa_features(known)->generic_name : NULL;
    if (generic && strcmp(name, generic) == 0)
        return true;
    return strcmp(name, target) == 0 || strcmp(name, "amdgcnspirv") == 0;
}

bool mg_bundle_entry_suits(const struct mg_bundle_entry *entry, const char *target)
{
    size_t length;
    const char *id = find_target_id(entry, &length);
    return id_suits(id, length, target);
}

/* Steps through a list of names. Returns the length of the one at `*names`, or 0 at the end. */
static size_t next_name(const char **names)
{
    *names += strspn(*names, ", ");
    return strcspn(*names, ",");
}

void mg_bundle_add_target(struct mg_bundle_targets *targets, const char *id, size_t length,
                          const char *target)
{
    targets->runnable |= id_suits(id, length, target);
    char name[NAME_SIZE];
    make_printable(name, id, length);
    for (const char *listed = targets->names; (length = next_name(&listed)); listed += length)
        if (length == strlen(name) && memcmp(listed, name, length) == 0)
            return;
    size_t used = strlen(targets->names);
    if (name[0])
        snprintf(targets->names + used, sizeof targets->names - used, "%s%s", used ? ", " : "", name);
}

struct mg_bundle_targets mg_bundle_list_targets(const struct mg_bundle *bundle, const char *target)
{
    struct mg_bundle_targets targets = {0};
    for (uint64_t i = 0; i < bundle->entry_count; i++) {
        struct mg_bundle_entry entry = mg_isa_bundle_entry(bundle, i);
        size_t length;
        const char *id = find_target_id(&entry, &length);
        mg_bundle_add_target(&targets, id, length, target);
    }
    return targets;
}

bool mg_bundle_any_suits(const char *names, const char *target)
{
    for (size_t length; (length = next_name(&names)); names += length)
        if (id_suits(names, length, target))
            return true;
    return false;
}

/* Read as a hexadecimal number, a name sorts by family and then by age: gfx90a, gfx942, gfx950, gfx1100. */
static long version_of(const char *target)
{
    return strtol(target + strlen("gfx"), NULL, 16);
}

const char *mg_bundle_nearest_profile(const char *names, const char *target)
{
    const char *nearest = NULL;
    long wanted = version_of(target);
    for (enum mg_target each = 0; each < MG_TARGET_COUNT; each++) {
        const char *other = mg_isa_target_name(each);
        if (mg_bundle_any_suits(names, mg_bundle_target_id(other, mg_bundle_wants_xnack()).text) &&
            (!nearest || labs(version_of(other) - wanted) < labs(version_of(nearest) - wanted)))
            nearest = other;
    }
    return nearest ? mg_profile_for_target(nearest) : NULL;
}
