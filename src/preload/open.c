/* The libc functions that open files, and ioctl. */
#include <errno.h>
#include <linux/netlink.h>
#include <stdarg.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "driver/clones.h"
#include "driver/driver.h"
#include "driver/sensors.h"
#include "nic/nic.h"
#include "node/identity.h"
#include "preload/hip_check.h"
#include "preload/library.h"
#include "preload/next.h"
#include "preload/redirect.h"
#include "preload/rocm_check.h"
#include "quirks/rccl_topology.h"

#define CALLER __builtin_return_address(0)

int __open_2(const char *path, int flags);
int __open64_2(const char *path, int flags);
int __openat_2(int directory, const char *path, int flags);
int __openat64_2(int directory, const char *path, int flags);

static int open_device(dev_t device, int flags, const void *caller)
{
    int descriptor = mg_driver_open(device, flags);
    if (descriptor >= 0 && major(device) == MG_KFD_MAJOR && mg_clones_kind() == MG_NOT_A_CLONE) {
        mg_rocm_check_runtime(caller);
        mg_hip_check_single_runtime();
    }
    return descriptor;
}

static int open_path(int directory, const char *path, int flags, mode_t mode, const void *caller)
{
    if (mg_paths_is_ours(path)) {
        dev_t device = mg_paths_device(path);
        if (device && !(flags & (O_PATH | O_DIRECTORY)))
            return open_device(device, flags, caller);
        /* Nothing in sysfs can be set or made, even by root. */
        if ((flags & O_ACCMODE) != O_RDONLY || flags & (O_CREAT | O_TRUNC)) {
            if (flags & O_CREAT || access(path, F_OK) == 0)
                errno = EACCES;
            return -1;
        }
        path = MG_REDIRECT(path);
        int reading = mg_sensors_open(path, flags);
        if (reading >= 0)
            return reading;
    }
    return directory == AT_FDCWD ? mg_next()->open(path, flags, mode)
                                 : mg_next()->openat(directory, path, flags, mode);
}

static mode_t read_mode(int flags, va_list arguments)
{
    return flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, mode_t) : 0;
}

MG_EXPORT int open(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = read_mode(flags, arguments);
    va_end(arguments);
    return open_path(AT_FDCWD, path, flags, mode, CALLER);
}
MG_ALIAS(open64, open);

MG_EXPORT int openat(int directory, const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = read_mode(flags, arguments);
    va_end(arguments);
    return open_path(directory, path, flags, mode, CALLER);
}
MG_ALIAS(openat64, openat);

MG_EXPORT int __open_2(const char *path, int flags)
{
    return open_path(AT_FDCWD, path, flags, 0, CALLER);
}
MG_ALIAS(__open64_2, __open_2);

MG_EXPORT int __openat_2(int directory, const char *path, int flags)
{
    return open_path(directory, path, flags, 0, CALLER);
}
MG_ALIAS(__openat64_2, __openat_2);

static FILE *open_our_stream(const char *path, const char *mode, const void *caller)
{
    int flags =
        (mode[0] == 'r' && !strchr(mode, '+') ? O_RDONLY : O_RDWR) | (strchr(mode, 'e') ? O_CLOEXEC : 0);
    int descriptor = open_path(AT_FDCWD, path, flags, 0, caller);
    FILE *stream = descriptor < 0 ? NULL : fdopen(descriptor, mode);
    if (descriptor >= 0 && !stream)
        close(descriptor);
    return stream;
}

static FILE *open_missing_file(const char *path, const void *caller)
{
    struct mg_library_place library;
    FILE *stream = NULL;
    if (mg_rccl_topology_is_default_path(path) && mg_paths_node_config() && mg_library_find(caller, &library))
        stream = mg_rccl_topology_open(library.path, mg_paths_node_config());
    errno = ENOENT;
    return stream;
}

MG_EXPORT FILE *fopen(const char *path, const char *mode)
{
    if (mg_paths_is_ours(path))
        return open_our_stream(path, mode, CALLER);
    FILE *stream = mg_next()->fopen(path, mode);
    return stream || errno != ENOENT ? stream : open_missing_file(path, CALLER);
}
MG_ALIAS(fopen64, fopen);

/* libibverbs looks for devices in sysfs only if Linux cannot list them, and Linux would list the host's. */
MG_EXPORT int socket(int domain, int type, int protocol)
{
    if (domain != AF_NETLINK || protocol != NETLINK_RDMA || !mg_paths_has_nics())
        return mg_next()->socket(domain, type, protocol);
    errno = EPROTONOSUPPORT;
    return -1;
}

MG_EXPORT int ioctl(int descriptor, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);

    int error;
    if (!mg_driver_ioctl(descriptor, request, argument, &error) &&
        !mg_nic_ioctl(descriptor, request, argument, &error))
        return mg_next()->ioctl(descriptor, request, argument);
    if (error > 0)
        errno = error;
    return error > 0 ? -1 : -error;
}
