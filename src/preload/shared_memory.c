/* The files that RCCL and HIP make in /dev/shm. They are listed, so that the run can remove those that a
 * killed process leaves. Where /dev/shm is small, RCCL's are kept out of it. */
#include <errno.h>
#include <string.h>
#include <sys/statvfs.h>

#include "base/text.h"
#include "driver/paths.h"
#include "node/shared_files.h"
#include "preload/library.h"
#include "preload/next.h"

#define RCCL_TEMPLATE MG_SHARED_DIRECTORY "/nccl-XXXXXX"
#define HIP_EVENT_PREFIX "/hip_"

/* A rank of RCCL takes 20 MiB or more, and many ranks may ask at once. */
#define AMPLE_BYTES (2ULL << 30)

/* Each real node has a /dev/shm of its own, whereas emulated ones share the host's: 64 MiB in Docker. So the
 * name becomes a link to memory without a name, which the other ranks can open for as long as RCCL keeps the
 * descriptor. That is no default, since they must be able to see this process in /proc. */
static int replace_by_memfd(const char *path, int file)
{
    int memory = memfd_create(basename(path), 0);
    if (memory < 0)
        return file;
    close(file);
    MG_AUTO_FREE char *target = mg_text_format("/proc/%d/fd/%d", getpid(), memory);
    if (unlink(path) == 0 && symlink(target, path) == 0)
        return memory;
    int cause = errno;
    close(memory);
    errno = cause;
    return -1;
}

MG_EXPORT int mkstemp(char *path)
{
    bool is_rccls = strcmp(path, RCCL_TEMPLATE) == 0 && mg_paths_node_directory();
    int file = mg_next()->mkstemp(path);
    if (file < 0 || !is_rccls)
        return file;
    struct statvfs space;
    if (fstatvfs(file, &space) == 0 && space.f_blocks && space.f_bavail * space.f_frsize < AMPLE_BYTES)
        file = replace_by_memfd(path, file);
    if (file >= 0)
        mg_shared_files_add(mg_paths_node_directory(), basename(path));
    return file;
}
MG_ALIAS(mkstemp64, mkstemp);

/* HIP keeps each event that it shares between processes in such a file. */
MG_EXPORT int shm_open(const char *name, int flags, mode_t mode)
{
    int file = mg_next()->shm_open(name, flags, mode);
    if (file >= 0 && flags & O_CREAT && mg_text_starts_with(name, HIP_EVENT_PREFIX) &&
        mg_paths_node_directory() && mg_library_is_in_hip(__builtin_return_address(0)))
        mg_shared_files_add(mg_paths_node_directory(), name + 1);
    return file;
}
