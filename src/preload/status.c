/* The libc functions that describe a file. The driver's device files pass for character devices. */
#include <sys/sysmacros.h>

#include "driver/driver.h"
#include "preload/next.h"
#include "preload/redirect.h"

/* `descriptor` counts when there is no path. */
static int correct(int result, int descriptor, const char *path, struct stat *status)
{
    if (result != 0)
        return result;
    if (!path || !*path)
        mg_driver_correct_status(descriptor, status);
    else if (mg_paths_is_ours(path) && mg_paths_device(path))
        mg_paths_describe_device(mg_paths_device(path), status);
    return 0;
}

MG_EXPORT int stat(const char *path, struct stat *status)
{
    return correct(mg_next()->stat(MG_REDIRECT(path), status), -1, path, status);
}

MG_EXPORT int lstat(const char *path, struct stat *status)
{
    return correct(mg_next()->lstat(MG_REDIRECT(path), status), -1, path, status);
}

MG_EXPORT int fstat(int descriptor, struct stat *status)
{
    return correct(mg_next()->fstat(descriptor, status), descriptor, NULL, status);
}

MG_EXPORT int fstatat(int directory, const char *path, struct stat *status, int flags)
{
    return correct(mg_next()->fstatat(directory, MG_REDIRECT(path), status, flags), directory, path, status);
}

MG_EXPORT int statx(int directory, const char *path, int flags, unsigned mask, struct statx *status)
{
    int result = mg_next()->statx(directory, MG_REDIRECT(path), flags, mask, status);
    struct stat plain = {.st_size = result == 0 ? (off_t)status->stx_size : 0};
    if (correct(result, directory, path, &plain) == 0 && plain.st_rdev) {
        status->stx_mode = (uint16_t)plain.st_mode;
        status->stx_rdev_major = major(plain.st_rdev);
        status->stx_rdev_minor = minor(plain.st_rdev);
        status->stx_nlink = (uint32_t)plain.st_nlink;
        status->stx_size = status->stx_blocks = 0;
    }
    return result;
}

/* Libraries built on a glibc before 2.33, as Python wheels are, call these. x86-64 has one version. */
#define VERSION __attribute__((unused)) int version

MG_EXPORT int __xstat(VERSION, const char *path, struct stat *status)
{
    return stat(path, status);
}

MG_EXPORT int __lxstat(VERSION, const char *path, struct stat *status)
{
    return lstat(path, status);
}

MG_EXPORT int __fxstat(VERSION, int descriptor, struct stat *status)
{
    return fstat(descriptor, status);
}

MG_EXPORT int __fxstatat(VERSION, int directory, const char *path, struct stat *status, int flags)
{
    return fstatat(directory, path, status, flags);
}

__typeof__(__xstat) __xstat64, __lxstat64;
__typeof__(__fxstat) __fxstat64;
__typeof__(__fxstatat) __fxstatat64;
MG_ALIAS(stat64, stat);
MG_ALIAS(lstat64, lstat);
MG_ALIAS(fstat64, fstat);
MG_ALIAS(fstatat64, fstatat);
MG_ALIAS(__xstat64, __xstat);
MG_ALIAS(__lxstat64, __lxstat);
MG_ALIAS(__fxstat64, __fxstat);
MG_ALIAS(__fxstatat64, __fxstatat);
