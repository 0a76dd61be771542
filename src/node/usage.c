/* Publishes the memory in use as files. A process's files have the names that they have under /sys/class/kfd.
 */
#include "node/usage.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"

#define PROCESS MG_NODE_PROCESSES_DIRECTORY "/%d"
#define QUEUE PROCESS "/queues/%u"

struct name {
    char text[96];
};

MG_PRINTF(1) static struct name name_of(const char *format, ...)
{
    struct name name;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name.text, sizeof name.text, format, arguments);
    va_end(arguments);
    return name;
}

/* Overwrites before it truncates, so that a reader never finds the file empty. */
static bool write_number(int directory, struct name name, uint64_t value, int flags)
{
    char text[24];
    int length = snprintf(text, sizeof text, "%" PRIu64 "\n", value);
    int file = openat(directory, name.text, O_WRONLY | O_CLOEXEC | flags, 0600);
    bool written = file >= 0 && write(file, text, (size_t)length) == length && ftruncate(file, length) == 0;
    if (!written)
        mg_log_verbose("cannot write the node's %s: %s", name.text, strerror(errno));
    if (file >= 0)
        close(file);
    return written;
}

static bool publish(int directory, struct name name, uint64_t value)
{
    return write_number(directory, name, value, O_CREAT);
}

/* The memory of a run's last processes is freed while its directory is being removed, so this makes no file.
 */
static void update(int directory, struct name name, uint64_t value)
{
    write_number(directory, name, value, 0);
}

bool mg_usage_create(int directory, unsigned gpu_count)
{
    if (mkdirat(directory, "usage", 0700) != 0 || mkdirat(directory, MG_NODE_PROCESSES_DIRECTORY, 0700) != 0)
        return false;
    for (unsigned gpu = 0; gpu < gpu_count; gpu++)
        if (!publish(directory, name_of(MG_NODE_VRAM_USED_FILE, gpu), 0) ||
            !publish(directory, name_of(MG_NODE_GTT_USED_FILE, gpu), 0))
            return false;
    return true;
}

void mg_usage_set_gpu(int directory, unsigned gpu, bool vram, uint64_t bytes)
{
    update(directory, name_of(vram ? MG_NODE_VRAM_USED_FILE : MG_NODE_GTT_USED_FILE, gpu), bytes);
}

void mg_usage_set_process(int directory, pid_t pid, uint32_t gpu_id, uint64_t vram_bytes)
{
    update(directory, name_of(PROCESS "/vram_%u", pid, gpu_id), vram_bytes);
}

void mg_usage_add_process(int directory, const struct mg_node_config *config, pid_t pid)
{
    mkdirat(directory, name_of(PROCESS, pid).text, 0700);
    mkdirat(directory, name_of(PROCESS "/queues", pid).text, 0700);
    publish(directory, name_of(PROCESS "/pasid", pid), 0);
    for (unsigned gpu = 0; gpu < config->gpu_count; gpu++)
        publish(directory, name_of(PROCESS "/vram_%u", pid, mg_node_gpu_id(config, gpu)), 0);
}

void mg_usage_add_queue(int directory, const struct mg_node_config *config, pid_t pid, unsigned gpu)
{
    mkdirat(directory, name_of(QUEUE, pid, gpu).text, 0700);
    publish(directory, name_of(QUEUE "/gpuid", pid, gpu), mg_node_gpu_id(config, gpu));
}

void mg_usage_remove_process(int directory, const struct mg_node_config *config, pid_t pid)
{
    for (unsigned gpu = 0; gpu < config->gpu_count; gpu++) {
        unlinkat(directory, name_of(PROCESS "/vram_%u", pid, mg_node_gpu_id(config, gpu)).text, 0);
        unlinkat(directory, name_of(QUEUE "/gpuid", pid, gpu).text, 0);
        unlinkat(directory, name_of(QUEUE, pid, gpu).text, AT_REMOVEDIR);
    }
    unlinkat(directory, name_of(PROCESS "/queues", pid).text, AT_REMOVEDIR);
    unlinkat(directory, name_of(PROCESS "/pasid", pid).text, 0);
    unlinkat(directory, name_of(PROCESS, pid).text, AT_REMOVEDIR);
}

unsigned mg_usage_count_processes(const char *node_directory, unsigned gpu)
{
    MG_AUTO_FREE char *path = mg_text_format("%s/" MG_NODE_PROCESSES_DIRECTORY, node_directory);
    DIR *processes = opendir(path);
    if (!processes)
        return 0;
    unsigned count = 0;
    for (const struct dirent *entry; (entry = readdir(processes));)
        count +=
            faccessat(dirfd(processes), name_of("%.16s/queues/%u", entry->d_name, gpu).text, F_OK, 0) == 0;
    closedir(processes);
    return count;
}
