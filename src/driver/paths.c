/* Which paths belong to the driver, and where their files really are. */
#include "driver/paths.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/alloc.h"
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
    "/sys/bus/pci/devices",
    "/sys/class/scsi_host",
};

/* A node without NICs leaves these to the host. */
static const char *const nic_prefixes[] = {
    "/dev/infiniband",
    "/sys/class/infiniband",
    "/sys/class/infiniband_verbs",
    "/sys/bus/pci/drivers/mlx5_core",
    "/sys/kernel/mm/memory_peers",
    (CHARACTER_DEVICES(MG_UVERBS_MAJOR)),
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

void *mg_paths_map_usage(const char *name, unsigned gpu, size_t size)
{
    MG_AUTO_FREE char *path = mg_text_format("%s/usage/%s%u", mg_paths_node_directory(), name, gpu);
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0)
        return NULL;
    void *record = MAP_FAILED;
    if (posix_fallocate(file, 0, (off_t)size) == 0)
        record = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return record == MAP_FAILED ? NULL : record;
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

static bool is_below_any(const char *path, const char *const *list, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *rest = skip_prefix(path, list[i]);
        if (rest && (!*rest || *rest == '/' || rest[-1] == ':'))
            return true;
    }
    return false;
}

bool mg_paths_has_nics(void)
{
    const struct mg_node_config *config = mg_paths_node_config();
    return config && config->profile.nics_per_node;
}

bool mg_paths_is_ours(const char *path)
{
    if (!path || !(skip_prefix(path, "/sys/") || skip_prefix(path, "/dev/")))
        return false;
    if (is_below_any(path, prefixes, MG_COUNT(prefixes)))
        return mg_paths_node_directory() != NULL;
    return is_below_any(path, nic_prefixes, MG_COUNT(nic_prefixes)) && mg_paths_has_nics();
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

static bool read_device_number(const char *path, const char *prefix, uint32_t first, uint32_t count,
                               uint32_t *number)
{
    const char *digits = skip_prefix(path, prefix);
    return mg_text_to_number(digits, number) && (digits[0] != '0' || !digits[1]) && *number - first < count;
}

dev_t mg_paths_device(const char *path)
{
    const char *rest = skip_prefix(path, "/dev/kfd");
    if (rest && !*rest)
        return makedev(MG_KFD_MAJOR, 0);
    uint32_t number;
    if (read_device_number(path, "/dev/dri/renderD", MG_FIRST_RENDER_MINOR, MG_MAX_GPUS, &number) ||
        read_device_number(path, "/dev/dri/card", 0, MG_MAX_GPUS, &number))
        return makedev(MG_DRM_MAJOR, number);
    if (read_device_number(path, "/dev/infiniband/uverbs", 0, MG_MAX_NICS, &number))
        return makedev(MG_UVERBS_MAJOR, MG_FIRST_UVERBS_MINOR + number);
    return 0;
}

void mg_paths_describe_device(dev_t device, struct stat *status)
{
    status->st_mode = S_IFCHR | 0666;
    status->st_rdev = device;
    status->st_nlink = 1;
    status->st_size = 0;
    status->st_blocks = 0;
}
