/* Finds what is installed in a root, from the files of dpkg and apt, and ROCm's own files. */
#include "sdk/packages.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"

static const char *field(const char *line, const char *label)
{
    return mg_text_starts_with(line, label) ? line + strlen(label) : NULL;
}

json_t *mg_sdk_packages(const char *root)
{
    json_t *packages = json_object();
    MG_AUTO_FREE char *path = mg_text_format("%s/var/lib/dpkg/status", root);
    MG_AUTO_FREE char *text = mg_path_read(path, NULL);
    const char *name = NULL, *value;
    bool installed = false;
    /* dpkg writes these three fields of a package in this order. */
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        if ((value = field(line, "Package: ")))
            name = value;
        else if ((value = field(line, "Status: ")))
            installed = mg_text_ends_with(value, " ok installed");
        else if ((value = field(line, "Version: ")) && name && installed)
            json_object_set_new(packages, name, json_string(value));
    }
    return packages;
}

/* An object from each package, or only from `only`, to an array of its versions. */
static json_t *read_lists(const char *root, const char *only)
{
    json_t *packages = json_object();
    MG_AUTO_FREE char *directory = mg_text_format("%s/var/lib/apt/lists", root);
    MG_AUTO_WORDS struct mg_words lists = mg_path_list(directory);
    for (size_t i = 0; i < lists.count; i++) {
        MG_AUTO_FREE char *path = mg_text_format("%s/%s", directory, lists.items[i]);
        MG_AUTO_FREE char *text = mg_text_ends_with(path, "_Packages") ? mg_path_read(path, NULL) : NULL;
        const char *name = NULL, *value;
        for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
            if ((value = field(line, "Package: "))) {
                name = !only || strcmp(value, only) == 0 ? value : NULL;
            } else if (name && (value = field(line, "Version: "))) {
                if (!json_object_get(packages, name))
                    json_object_set_new(packages, name, json_array());
                json_array_append_new(json_object_get(packages, name), json_string(value));
            }
        }
    }
    return packages;
}

json_t *mg_sdk_offered_packages(const char *root)
{
    return read_lists(root, NULL);
}

struct mg_words mg_sdk_offered_versions(const char *root, const char *package)
{
    json_t *packages = read_lists(root, package), *offers = json_object_get(packages, package);
    struct mg_words versions = {0};
    for (size_t i = 0; i < json_array_size(offers); i++)
        mg_words_add(&versions, "%s", json_string_value(json_array_get(offers, i)));
    json_decref(packages);
    return versions;
}

unsigned mg_sdk_llvm_version(const char *root)
{
    MG_AUTO_FREE char *directory = mg_text_format("%s/usr/lib", root);
    MG_AUTO_WORDS struct mg_words names = mg_path_list(directory);
    uint32_t newest = 0, of_rocm = 0, version;
    for (size_t i = 0; i < names.count; i++) {
        if (!mg_text_to_number(field(names.items[i], "llvm-"), &version))
            continue;
        MG_AUTO_FREE char *libraries =
            mg_text_format("%s/llvm-%u/lib/clang/%u/amdgcn", directory, version, version);
        newest = mg_max(newest, version);
        of_rocm = mg_max(of_rocm, mg_path_exists(libraries) ? version : 0);
    }
    return of_rocm ?: newest;
}

static char *leading_number(const char *text)
{
    return text ? mg_text_format("%.*s", (int)strspn(text, "0123456789."), text) : NULL;
}

/* Reads a file of AMD's own installation, which only the host can have. */
static char *read_from_rocm_path(const char *root, const char *name)
{
    const char *prefix = getenv("ROCM_PATH");
    MG_AUTO_FREE char *path = mg_text_format("%s/%s", prefix ? prefix : "/opt/rocm", name);
    return *root ? NULL : mg_path_read(path, NULL);
}

char *mg_sdk_rocm_version(const char *root)
{
    MG_AUTO_FREE char *from_amd = read_from_rocm_path(root, ".info/version");
    if (from_amd)
        return leading_number(from_amd);
    json_t *packages = mg_sdk_packages(root);
    char *version = leading_number(json_string_value(json_object_get(packages, MG_SDK_ROCR_PACKAGE)));
    json_decref(packages);
    return version;
}

/* Debian numbers the package after ROCm, so only the header has RCCL's own version. */
char *mg_sdk_rccl_version(const char *root)
{
    MG_AUTO_FREE char *path = mg_text_format("%s/usr/include/rccl/rccl.h", root);
    MG_AUTO_FREE char *header = read_from_rocm_path(root, "include/rccl/rccl.h");
    if (!header && !(header = mg_path_read(path, NULL)))
        return NULL;
    char *version = NULL;
    for (char *const *label = MG_WORDS("#define NCCL_MAJOR ", "#define NCCL_MINOR ", "#define NCCL_PATCH ");
         *label; label++) {
        const char *line = strstr(header, *label);
        if (line)
            mg_text_append(&version, "%s%lu", version ? "." : "", strtoul(line + strlen(*label), NULL, 10));
    }
    return version;
}
