/* The libc functions that only need their path redirected to the node's directory. */
#include <string.h>

#include "base/alloc.h"
#include "driver/descriptor.h"
#include "node/arena.h"
#include "preload/next.h"
#include "preload/redirect.h"

MG_EXPORT int access(const char *path, int mode)
{
    return mg_next()->access(MG_REDIRECT(path), mode);
}

MG_EXPORT int faccessat(int directory, const char *path, int mode, int flags)
{
    return mg_next()->faccessat(directory, MG_REDIRECT(path), mode, flags);
}

MG_EXPORT int euidaccess(const char *path, int mode)
{
    return faccessat(AT_FDCWD, path, mode, AT_EACCESS);
}
MG_ALIAS(eaccess, euidaccess);

MG_EXPORT int chdir(const char *path)
{
    return mg_next()->chdir(MG_REDIRECT(path));
}

MG_EXPORT DIR *opendir(const char *path)
{
    return mg_next()->opendir(MG_REDIRECT(path));
}

MG_EXPORT int scandir(const char *path, struct dirent ***entries, int (*choose)(const struct dirent *),
                      int (*compare)(const struct dirent **, const struct dirent **))
{
    return mg_next()->scandir(MG_REDIRECT(path), entries, choose, compare);
}
MG_ALIAS(scandir64, scandir);

/* amd-smi and lsof know a GPU's users by their links in /proc. */
static ssize_t name_device(const char *link, char *target, size_t size, ssize_t length)
{
    static const char arena[] = "/memfd:" MG_ARENA_NAME;
    if (length < (ssize_t)strlen(arena) || memcmp(target, arena, strlen(arena)) != 0)
        return length;
    MG_AUTO_FREE char *name = mg_descriptor_name(link);
    if (!name)
        return length;
    size = mg_min(size, strlen(name));
    memcpy(target, name, size);
    return (ssize_t)size;
}

MG_EXPORT ssize_t readlink(const char *path, char *target, size_t size)
{
    return name_device(path, target, size, mg_next()->readlink(MG_REDIRECT(path), target, size));
}

MG_EXPORT ssize_t readlinkat(int directory, const char *path, char *target, size_t size)
{
    return name_device(path, target, size, mg_next()->readlinkat(directory, MG_REDIRECT(path), target, size));
}

MG_EXPORT char *realpath(const char *path, char *resolved)
{
    char *real = mg_next()->realpath(MG_REDIRECT(path), resolved);
    if (real && mg_paths_is_ours(path))
        mg_paths_disguise(real);
    return real;
}

MG_EXPORT char *canonicalize_file_name(const char *path)
{
    return realpath(path, NULL);
}

_Noreturn void __chk_fail(void);

MG_EXPORT char *__realpath_chk(const char *path, char *resolved, size_t capacity)
{
    if (capacity < PATH_MAX)
        __chk_fail();
    return realpath(path, resolved);
}

MG_EXPORT ssize_t __readlink_chk(const char *path, char *target, size_t size, size_t capacity)
{
    if (capacity < size)
        __chk_fail();
    return readlink(path, target, size);
}

/* `ls -l` complains without these four. */

MG_EXPORT ssize_t getxattr(const char *path, const char *name, void *value, size_t size)
{
    return mg_next()->getxattr(MG_REDIRECT(path), name, value, size);
}

MG_EXPORT ssize_t lgetxattr(const char *path, const char *name, void *value, size_t size)
{
    return mg_next()->lgetxattr(MG_REDIRECT(path), name, value, size);
}

MG_EXPORT ssize_t listxattr(const char *path, char *names, size_t size)
{
    return mg_next()->listxattr(MG_REDIRECT(path), names, size);
}

MG_EXPORT ssize_t llistxattr(const char *path, char *names, size_t size)
{
    return mg_next()->llistxattr(MG_REDIRECT(path), names, size);
}

static void *open_folder(const char *path)
{
    return opendir(path);
}

static struct dirent *read_folder(void *folder)
{
    return readdir(folder);
}

static void close_folder(void *folder)
{
    closedir(folder);
}

/* libc's glob calls its own opendir and stat, unless it is given others. */
MG_EXPORT int glob(const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *found)
{
    if (mg_paths_is_ours(pattern) && !(flags & GLOB_ALTDIRFUNC)) {
        flags |= GLOB_ALTDIRFUNC;
        found->gl_opendir = open_folder;
        found->gl_readdir = read_folder;
        found->gl_closedir = close_folder;
        found->gl_stat = stat;
        found->gl_lstat = lstat;
    }
    return mg_next()->glob(pattern, flags, on_error, found);
}
MG_ALIAS(glob64, glob);
