/* Finds, reads and writes profiles as JSON. Not for libmorgana.so, which links no parser. */
#pragma once

#include <jansson.h>
#include <stddef.h>

#include "base/error.h"
#include "profile/profile.h"

/* Takes the name of a built-in or user profile in any case, or a path (it has a slash or ends in .json).
 * A target such as "gfx1151" stands for its built-in profile. The error for an unknown name lists the
 * choices. */
bool mg_profile_load(const char *name_or_path, struct mg_profile *profile, struct mg_error *error);

bool mg_profile_is_path(const char *name_or_path);

/* The file from which mg_profile_load would read, or NULL if there is none. Release with free. */
char *mg_profile_find_file(const char *name_or_path);

/* From a file, or from stdin for NULL. */
bool mg_profile_read(const char *path, struct mg_profile *profile, struct mg_error *error);

/* `origin` names the text in errors. With "base": NAME, the text need only say what differs from that
 * built-in profile. */
bool mg_profile_parse(const char *text, size_t length, const char *origin, struct mg_profile *profile,
                      struct mg_error *error);

/* Every field, in the form that mg_profile_parse reads. The caller owns the reference. */
json_t *mg_profile_to_json(const struct mg_profile *profile);

struct mg_profile_entry {
    char name[MG_PROFILE_NAME_SIZE];
    bool built_in;
};

/* The built-in profiles and then the user's, each sorted by name. One of the user's hides a built-in one of
 * the same name. Release with free. */
struct mg_profile_entry *mg_profile_list(size_t *count);

/* Where the user's profile of that name is or would be: $XDG_CONFIG_HOME/morgana/profiles/<name>.json.
 * Fails for a name that is not letters, digits, '-', '_' and '.'. `path` holds PATH_MAX bytes. */
bool mg_profile_user_path(const char *name, char *path, struct mg_error *error);

/* Reads "4096", "16G", "16GB", "16GiB" or "1.5 g". Every unit is a power of 1024. */
bool mg_profile_parse_size(const char *text, uint64_t *bytes);

/* Replaces the VRAM size with one such as "16G", if a GPU can have that much. */
bool mg_profile_set_vram(struct mg_profile *profile, const char *size, struct mg_error *error);

/* The same for the limit on the system memory that an APU may use. Fails for a discrete GPU. */
bool mg_profile_set_gtt(struct mg_profile *profile, const char *size, struct mg_error *error);
