/* Finds a binary's .kpack archives as HIP does, and reads their tables of contents. */
#include "bundle/kpack.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/mapped_file.h"
#include "base/path.h"
#include "base/variables.h"
#include "bundle/msgpack.h"

#define TARGET_PLACEHOLDER "@GFXARCH@"
#define ARCHIVE_MAGIC "KPAK"
#define ARCHIVE_VERSION 1

struct archive_header {
    char magic[4];
    uint32_t version;
    uint64_t table_offset;
};

struct search {
    char *key; /* "NAME#INDEX", or "NAME#" for any index. */
    const char *target;
    struct mg_bundle_targets found;
};

static struct mg_msgpack field(const struct mg_kpack_reference *reference, const char *name)
{
    return mg_msgpack_find((struct mg_msgpack){reference->bytes, reference->size}, name);
}

static void add_listed_paths(struct mg_words *paths, const char *variable)
{
    MG_AUTO_FREE char *list = mg_text_format("%s", mg_variables_get(variable) ?: "");
    for (char *rest = list, *path; (path = strsep(&rest, ":"));)
        if (*path)
            mg_words_add(paths, "%s", path);
}

/* In the order that HIP tries them. They may hold the placeholder. */
static struct mg_words search_paths(const struct mg_kpack_reference *reference)
{
    struct mg_words paths = {0};
    add_listed_paths(&paths, "ROCM_KPACK_PATH");
    if (paths.count)
        return paths;
    add_listed_paths(&paths, "ROCM_KPACK_PATH_PREFIX");
    MG_AUTO_FREE char *binary = realpath(reference->binary, NULL);
    MG_AUTO_FREE char *directory = mg_path_parent(binary ? binary : reference->binary);
    struct mg_msgpack list = field(reference, "kpack_search_paths");
    for (size_t left = mg_msgpack_array(&list); left; left--) {
        struct mg_msgpack_string path = mg_msgpack_string(&list);
        if (path.length && path.text[0] == '/')
            mg_words_add(&paths, "%.*s", (int)path.length, path.text);
        else if (path.length)
            mg_words_add(&paths, "%s/%.*s", directory, (int)path.length, path.text);
    }
    return paths;
}

/* Release with free. */
static char *fill_placeholder(const char *path, const char *text)
{
    const char *place = strstr(path, TARGET_PLACEHOLDER);
    return place ? mg_text_format("%.*s%s%s", (int)(place - path), path, text,
                                  place + strlen(TARGET_PLACEHOLDER))
                 : mg_text_format("%s", path);
}

/* A pattern for glob that matches the path with any target in it. Release with free. */
static char *pattern_of(const char *path)
{
    MG_AUTO_FREE char *escaped = NULL;
    for (; *path; path++)
        mg_text_append(&escaped, "%s%c", strchr("\\*?[", *path) ? "\\" : "", *path);
    return fill_placeholder(escaped ? escaped : "", "*");
}

static bool is_wanted(const struct search *search, struct mg_msgpack_string key)
{
    size_t length = strlen(search->key);
    return (mg_text_ends_with(search->key, "#") ? key.length > length : key.length == length) &&
           memcmp(key.text, search->key, length) == 0;
}

/* The table maps each fat binary's key to a map from target IDs to code objects. */
static void search_table(struct search *search, struct mg_msgpack table)
{
    for (size_t binaries = mg_msgpack_map(&table); binaries; binaries--) {
        bool wanted = is_wanted(search, mg_msgpack_string(&table));
        for (size_t objects = mg_msgpack_map(&table); objects; objects--) {
            struct mg_msgpack_string id = mg_msgpack_string(&table);
            mg_msgpack_skip(&table);
            if (wanted)
                mg_bundle_add_target(&search->found, id.text, id.length, search->target);
        }
    }
}

static void search_archive(struct search *search, const char *path)
{
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return;
    struct mg_mapped_file file = mg_mapped_file_map(descriptor);
    close(descriptor);
    const struct archive_header *header = (const struct archive_header *)file.bytes;
    if (file.size >= sizeof *header && memcmp(header->magic, ARCHIVE_MAGIC, sizeof header->magic) == 0 &&
        header->version == ARCHIVE_VERSION && header->table_offset < file.size) {
        struct mg_msgpack description = {file.bytes + header->table_offset, file.size - header->table_offset};
        search_table(search, mg_msgpack_find(description, "toc"));
    }
    mg_mapped_file_unmap(file);
}

struct mg_bundle_targets mg_kpack_list_targets(const struct mg_kpack_reference *reference, const char *target)
{
    struct mg_msgpack value = field(reference, "kernel_name");
    struct mg_msgpack_string name = mg_msgpack_string(&value);
    struct search search = {.key = mg_text_format("%.*s#", (int)name.length, name.text), .target = target};
    if (reference->index != MG_KPACK_ANY_INDEX)
        mg_text_append(&search.key, "%" PRId64, reference->index);

    MG_AUTO_WORDS struct mg_words paths = search_paths(reference);
    for (size_t i = 0; i < paths.count; i++) {
        MG_AUTO_FREE char *pattern = pattern_of(paths.items[i]);
        glob_t archives = {0};
        glob(pattern, 0, NULL, &archives);
        for (size_t j = 0; j < archives.gl_pathc; j++)
            search_archive(&search, archives.gl_pathv[j]);
        globfree(&archives);
    }
    free(search.key);
    return search.found;
}

char *mg_kpack_expected_path(const struct mg_kpack_reference *reference, const char *target)
{
    MG_AUTO_WORDS struct mg_words paths = search_paths(reference);
    return paths.count ? fill_placeholder(paths.items[0], target) : NULL;
}
