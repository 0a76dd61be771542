/* Which paths belong to the driver, and where their files really are. */
#include "driver/paths.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "node/identity.h"

#define TEXT_OF(number) #number
#define CHARACTER_DEVICES(major) "/sys/dev/char/" TEXT_OF(major) ":"

/* One that ends in a colon matches any name that goes on from there. */
static const char *const prefixes[] = {
    "/dev/kfd",
    "/dev/dri",
    "/sys/class/kfd",
    "/sys/class/drm",
    "/sys/devices/virtual/kfd",
    "/sys/module/amdgpu",
    "/sys/module/ttm",
    "/sys/bus/pci/drivers/amdgpu",
    CHARACTER_DEVICES(MG_DRM_MAJOR),
    CHARACTER_DEVICES(MG_KFD_MAJOR),
    "/sys/devices/pci" MG_PCI_DOMAIN_TEXT ":",
    "/sys/class/pci_bus/" MG_PCI_DOMAIN_TEXT ":",
    "/sys/bus/pci/devices/" MG_PCI_DOMAIN_TEXT ":",
};

static char node_directory[PATH_MAX];
static struct mg_node_config node_config;
static bool has_config;

static void read_environment(void)
{
    const char *directory = getenv(MG_NODE_DIR_VARIABLE);
    if (directory && strlen(directory) < sizeof node_directory)
        memcpy(node_directory, directory, strlen(directory) + 1);
}

const char *mg_paths_node_directory(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (environ) /* It is not yet set while a program's preinit functions run. */
        pthread_once(&once, read_environment);
    return node_directory[0] ? node_directory : NULL;
}

static void read_config(void)
{
    struct mg_error error;
    has_config = mg_node_read_config(node_directory, &node_config, &error);
    if (!has_config)
        mg_log("%s", error.text);
}

const struct mg_node_config *mg_paths_node_config(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!mg_paths_node_directory())
        return NULL;
    pthread_once(&once, read_config);
    return has_config ? &node_config : NULL;
}

/* Returns what follows the prefix, or NULL. Doubled slashes count as one. */
static const char *skip_prefix(const char *path, const char *prefix)
{
    for (; *prefix; prefix++) {
        if (*path != *prefix)
            return NULL;
        path += *prefix == '/' ? strspn(path, "/") : 1;
    }
    return path;
}

bool mg_paths_is_ours(const char *path)
{
    if (!path || !(skip_prefix(path, "/sys/") || skip_prefix(path, "/dev/")))
        return false;
    for (size_t i = 0; i < MG_COUNT(prefixes); i++) {
        const char *rest = skip_prefix(path, prefixes[i]);
        if (rest && (!*rest || *rest == '/' || rest[-1] == ':'))
            return mg_paths_node_directory() != NULL;
    }
    return false;
}

const char *mg_paths_locate(const char *path, char *buffer)
{
    if (snprintf(buffer, PATH_MAX, "%s/" MG_ROOT_DIRECTORY "%s", node_directory, path) >= PATH_MAX)
        buffer[0] = '\0'; /* Names no file. */
    return buffer;
}

void mg_paths_disguise(char *real_path)
{
    char given[PATH_MAX], root[PATH_MAX];
    if (!realpath(mg_paths_locate("", given), root))
        return;
    size_t length = strlen(root);
    if (strncmp(real_path, root, length) == 0 && real_path[length] == '/')
        memmove(real_path, real_path + length, strlen(real_path + length) + 1);
}

static dev_t drm_device(const char *path, const char *prefix, uint32_t first_minor)
{
    const char *number = skip_prefix(path, prefix);
    uint32_t minor;
    bool is_node = mg_text_to_number(number, &minor) && (number[0] != '0' || !number[1]) &&
                   minor - first_minor < MG_MAX_GPUS;
    return is_node ? makedev(MG_DRM_MAJOR, minor) : 0;
}

dev_t mg_paths_device(const char *path)
{
    const char *rest = skip_prefix(path, "/dev/kfd");
    if (rest && !*rest)
        return makedev(MG_KFD_MAJOR, 0);
    dev_t render_node = drm_device(path, "/dev/dri/renderD", MG_FIRST_RENDER_MINOR);
    return render_node ? render_node : drm_device(path, "/dev/dri/card", 0);
}

void mg_paths_describe_device(dev_t device, struct stat *status)
{
    status->st_mode = S_IFCHR | 0666;
    status->st_rdev = device;
    status->st_nlink = 1;
    status->st_size = 0;
    status->st_blocks = 0;
}
