/* Makes a node's directory, and stores its description. */
#include "node/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "node/identity.h"
#include "node/usage.h"

#define PCI_BUSES 256
#define CONFIG_FILE "config"
#define CONFIG_MAGIC "morgana node v1"

struct stored_config {
    char magic[sizeof CONFIG_MAGIC];
    struct mg_node_config config;
};

static bool write_config(int directory, const struct mg_node_config *config)
{
    struct stored_config stored = {CONFIG_MAGIC, *config};
    int file = openat(directory, CONFIG_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
    if (file < 0)
        return false;
    bool written = write(file, &stored, sizeof stored) == sizeof stored;
    return close(file) == 0 && written;
}

static bool make_private(int directory)
{
    struct stat status;
    if (fstat(directory, &status) != 0)
        return false;
    errno = EPERM;
    return status.st_uid == geteuid() && fchmod(directory, 0700) == 0;
}

bool mg_node_create(const char *directory, const struct mg_node_config *config, struct mg_error *error)
{
    if (config->gpu_count < 1 || config->gpu_count > MG_MAX_GPUS)
        return mg_error_set(error, "a node has 1 to %d GPUs, not %u", MG_MAX_GPUS, config->gpu_count);
    uint32_t nics = config->profile.nics_per_node;
    if (mg_identity_root_bus(config, config->gpu_count) > PCI_BUSES)
        return mg_error_set(
            error, "%u GPUs and %u NICs do not fit on a node's %d PCI buses: a GPU takes 4, and a NIC 1",
            config->gpu_count, nics, PCI_BUSES);
    if (nics && mg_identity_lid(config->node_rank, nics - 1) > MG_LAST_UNICAST_LID)
        return mg_error_set(error, "at most %u nodes can have NICs",
                            mg_identity_node_of(MG_LAST_UNICAST_LID));
    int handle = -1;
    if (mkdir(directory, 0700) == 0 || errno == EEXIST)
        handle = open(directory, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    bool created = handle >= 0 && make_private(handle) && write_config(handle, config) &&
                   mg_usage_create(handle, config->gpu_count);
    if (!created)
        mg_error_set(error, "cannot make the node directory %s: %s", directory, strerror(errno));
    if (handle >= 0)
        close(handle);
    return created;
}

bool mg_node_read_config(const char *directory, struct mg_node_config *config, struct mg_error *error)
{
    int handle = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int file = handle < 0 ? -1 : openat(handle, CONFIG_FILE, O_RDONLY | O_CLOEXEC);
    if (handle >= 0)
        close(handle);
    if (file < 0)
        return mg_error_set(error, "no node at %s: %s (has its run ended?)", directory, strerror(errno));

    struct stored_config stored;
    char excess;
    bool whole = read(file, &stored, sizeof stored) == sizeof stored && read(file, &excess, 1) == 0;
    close(file);
    if (!whole || memcmp(stored.magic, CONFIG_MAGIC, sizeof stored.magic) != 0 ||
        stored.config.gpu_count < 1 || stored.config.gpu_count > MG_MAX_GPUS) {
        errno = EPROTO;
        return mg_error_set(error, "the node at %s was made by another version of morgana", directory);
    }
    *config = stored.config;
    return true;
}

uint32_t mg_node_gpu_id(const struct mg_node_config *config, unsigned gpu)
{
    /* KFD's ids are 16-bit hashes. These too are far from any index, so a program that confuses the two
     * fails. */
    return 10000 + config->node_rank % 128 + 613 * gpu;
}
