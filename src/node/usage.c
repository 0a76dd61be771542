/* Publishes the books as files. A process's files have the names that they have under /sys/class/kfd. */
#include "node/usage.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"

#define NAME_SIZE 96
#define PROCESS MG_NODE_PROCESSES_DIRECTORY "/%d"

/* Overwrites before it truncates, so that a reader never finds the file empty. */
MG_PRINTF(3) static bool publish(int directory, uint64_t value, const char *name_format, ...)
{
    char name[NAME_SIZE], text[24];
    va_list arguments;
    va_start(arguments, name_format);
    vsnprintf(name, sizeof name, name_format, arguments);
    va_end(arguments);

    int length = snprintf(text, sizeof text, "%" PRIu64 "\n", value);
    int file = openat(directory, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    bool written = file >= 0 && write(file, text, (size_t)length) == length && ftruncate(file, length) == 0;
    if (!written)
        mg_log_verbose("cannot write the node's %s: %s", name, strerror(errno));
    if (file >= 0)
        close(file);
    return written;
}

bool mg_usage_create(int directory, unsigned gpu_count)
{
    if (mkdirat(directory, "usage", 0700) != 0 || mkdirat(directory, MG_NODE_PROCESSES_DIRECTORY, 0700) != 0)
        return false;
    for (unsigned gpu = 0; gpu < gpu_count; gpu++)
        if (!publish(directory, 0, MG_NODE_VRAM_USED_FILE, gpu) ||
            !publish(directory, 0, MG_NODE_GTT_USED_FILE, gpu))
            return false;
    return true;
}

void mg_usage_set_gpu(int directory, unsigned gpu, bool vram, uint64_t bytes)
{
    publish(directory, bytes, vram ? MG_NODE_VRAM_USED_FILE : MG_NODE_GTT_USED_FILE, gpu);
}

void mg_usage_set_process(int directory, pid_t pid, uint32_t gpu_id, uint64_t vram_bytes)
{
    publish(directory, vram_bytes, PROCESS "/vram_%u", pid, gpu_id);
}

void mg_usage_add_process(int directory, const struct mg_node_config *config, pid_t pid)
{
    char name[NAME_SIZE];
    snprintf(name, sizeof name, PROCESS, pid);
    mkdirat(directory, name, 0700);
    publish(directory, 0, PROCESS "/pasid", pid);
    for (unsigned gpu = 0; gpu < config->gpu_count; gpu++)
        mg_usage_set_process(directory, pid, mg_node_gpu_id(config, gpu), 0);
}

void mg_usage_remove_process(int directory, const struct mg_node_config *config, pid_t pid)
{
    char name[NAME_SIZE];
    for (unsigned gpu = 0; gpu < config->gpu_count; gpu++) {
        snprintf(name, sizeof name, PROCESS "/vram_%u", pid, mg_node_gpu_id(config, gpu));
        unlinkat(directory, name, 0);
    }
    snprintf(name, sizeof name, PROCESS "/pasid", pid);
    unlinkat(directory, name, 0);
    snprintf(name, sizeof name, PROCESS, pid);
    unlinkat(directory, name, AT_REMOVEDIR);
}
