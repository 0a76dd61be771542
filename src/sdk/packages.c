/* Reads dpkg's status file. */
#include "sdk/packages.h"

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

static char *upstream_version(const json_t *packages, const char *name)
{
    const char *version = json_string_value(json_object_get(packages, name));
    if (!version)
        return NULL;
    const char *epoch_end = strchr(version, ':');
    version = epoch_end ? epoch_end + 1 : version;
    return mg_text_format("%.*s", (int)strspn(version, "0123456789."), version);
}

char *mg_sdk_rocm_version(const json_t *packages)
{
    return upstream_version(packages, "libhsa-runtime64-1");
}

char *mg_sdk_rccl_version(const json_t *packages)
{
    return upstream_version(packages, "librccl1");
}
