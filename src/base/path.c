/* Whole files and directories, by their paths. */
#include "base/path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"

static void close_keeping_errno(int descriptor)
{
    int saved_errno = errno;
    close(descriptor);
    errno = saved_errno;
}

bool mg_path_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

char *mg_path_absolute(const char *path)
{
    MG_AUTO_FREE char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);
    return here ? mg_text_format("%s/%s", here, path) : mg_text_format("%s", path);
}

char *mg_path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? mg_text_format("%.*s", (int)(slash - path) + (slash == path), path) : mg_text_format(".");
}

static bool is_executable(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

char *mg_path_find_command(const char *name, const char *search_path)
{
    if (strchr(name, '/'))
        return is_executable(name) ? mg_text_format("%s", name) : NULL;
    for (const char *entry = search_path ? search_path : "/bin:/usr/bin";; entry++) {
        int length = (int)strcspn(entry, ":");
        char *path = mg_text_format("%.*s%s/%s", length, entry, length ? "" : ".", name);
        if (is_executable(path))
            return path;
        free(path);
        entry += length;
        if (!*entry)
            return NULL;
    }
}

char *mg_path_read_descriptor(int descriptor, size_t *length)
{
    char *text = NULL;
    size_t used = 0, capacity = 0;
    for (;;) {
        text = mg_alloc_grow(text, &capacity, used + BUFSIZ, 1);
        ssize_t count = read(descriptor, text + used, capacity - used - 1);
        if (count == 0)
            break;
        if (count > 0) {
            used += (size_t)count;
        } else if (errno != EINTR) {
            mg_alloc_free_variable(&text);
            return NULL;
        }
    }
    text[used] = '\0';
    if (length)
        *length = used;
    return text;
}

char *mg_path_read(const char *path, size_t *length)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    char *text = mg_path_read_descriptor(descriptor, length);
    close_keeping_errno(descriptor);
    return text;
}

bool mg_path_write(const char *path, const char *text, struct mg_error *error)
{
    MG_AUTO_FREE char *draft = mg_text_format("%s.%d~", path, getpid());
    unlink(draft); /* In a shared directory it could be another user's link. */
    FILE *file = fopen(draft, "wxe");
    bool written = file && fputs(text, file) >= 0;
    if (file && fclose(file) == 0 && written && rename(draft, path) == 0)
        return true;
    mg_error_set(error, "cannot write %s: %m", path);
    int cause = errno;
    unlink(draft);
    errno = cause;
    return false;
}

FILE *mg_path_begin_output(const char *path, struct mg_error *error)
{
    FILE *file = fopen(path, "we");
    if (!file)
        mg_error_set(error, "cannot write %s: %m", path);
    return file;
}

bool mg_path_end_output(FILE *file, const char *path, struct mg_error *error)
{
    bool failed = ferror(file);
    if (fclose(file) == 0 && !failed)
        return true;
    mg_error_set(error, "cannot write %s: %m", path);
    int result MG_UNUSED = truncate(path, 0); /* It may be a pipe or a device. */
    return false;
}

char *mg_path_read_tail(const char *path, off_t offset, unsigned lines)
{
    const off_t most_bytes = 65536;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    off_t size = lseek(descriptor, 0, SEEK_END);
    lseek(descriptor, size - offset > most_bytes ? size - most_bytes : offset, SEEK_SET);
    size_t length;
    MG_AUTO_FREE char *text = mg_path_read_descriptor(descriptor, &length);
    close(descriptor);
    if (!text || !length)
        return NULL;
    if (text[length - 1] == '\n')
        length--;
    size_t start = length;
    while (start > 0 && (text[start - 1] != '\n' || --lines > 0))
        start--;
    for (char *nul = text; (nul = memchr(nul, '\0', (size_t)(text + length - nul)));)
        *nul = '?';
    return mg_text_format("%.*s\n", (int)(length - start), text + start);
}

struct mg_words mg_path_list(const char *directory)
{
    struct mg_words names = {0};
    struct dirent **entries = NULL;
    int count = scandir(directory, &entries, NULL, versionsort);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
            mg_words_add(&names, "%s", name);
        free(entries[i]);
    }
    free(entries);
    return names;
}

bool mg_path_make_directories(const char *path, mode_t mode, struct mg_error *error)
{
    MG_AUTO_FREE char *partial = mg_text_format("%s/", path);
    for (char *slash = partial; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        struct stat status;
        if (mkdir(partial, mode) == 0)
            continue;
        int cause = errno == EEXIST ? ENOTDIR : errno;
        if (stat(partial, &status) != 0 || !S_ISDIR(status.st_mode)) {
            errno = cause;
            return mg_error_set(error, "cannot make the directory %s: %m", partial);
        }
    }
    return true;
}

static bool remove_within(const char *path, const struct stat *parent, struct mg_error *error)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return errno == ENOENT || mg_error_set(error, "cannot remove %s: %m", path);
    if (S_ISDIR(status.st_mode) && (!parent || parent->st_dev == status.st_dev)) {
        if ((status.st_mode & S_IRWXU) != S_IRWXU)
            chmod(path, S_IRWXU);
        MG_AUTO_WORDS struct mg_words names = mg_path_list(path);
        for (size_t i = 0; i < names.count; i++) {
            MG_AUTO_FREE char *child = mg_text_format("%s/%s", path, names.items[i]);
            if (!remove_within(child, &status, error))
                return false;
        }
    }
    return remove(path) == 0 || errno == ENOENT || mg_error_set(error, "cannot remove %s: %m", path);
}

bool mg_path_remove(const char *path, struct mg_error *error)
{
    return remove_within(path, NULL, error);
}

int mg_path_lock(const char *path, int operation)
{
    /* NFS grants an exclusive lock only to a writer. */
    int descriptor = open(path, O_CLOEXEC | (operation & LOCK_EX ? O_RDWR | O_CREAT : O_RDONLY), 0644);
    while (descriptor >= 0 && flock(descriptor, operation) != 0) {
        if (errno != EINTR) {
            close_keeping_errno(descriptor);
            return -1;
        }
    }
    return descriptor;
}
