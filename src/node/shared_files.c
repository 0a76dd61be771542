/* Each line of the list has a file's identity and its name, since someone else may have reused the name. */
#include "node/shared_files.h"

#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"

#define LIST_NAME "shared-files"

/* "DEVICE.INODE NAME", or NULL if there is no such file. */
static char *describe(const char *name)
{
    MG_AUTO_FREE char *path = mg_text_format(MG_SHARED_DIRECTORY "/%s", name);
    struct stat status;
    return lstat(path, &status) == 0
               ? mg_text_format("%ju.%ju %s", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino, name)
               : NULL;
}

bool mg_shared_files_begin(const char *node_directory, struct mg_error *error)
{
    MG_AUTO_FREE char *path = mg_text_format("%s/" LIST_NAME, node_directory);
    return mg_path_write(path, "", error);
}

void mg_shared_files_add(const char *node_directory, const char *name)
{
    MG_AUTO_FREE char *path = mg_text_format("%s/" LIST_NAME, node_directory);
    MG_AUTO_FREE char *line = describe(name);
    int list = line ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
    if (list < 0)
        return;
    dprintf(list, "%s\n", line);
    close(list);
}

void mg_shared_files_remove(const char *node_directory)
{
    MG_AUTO_FREE char *path = mg_text_format("%s/" LIST_NAME, node_directory);
    MG_AUTO_FREE char *list = mg_path_read(path, NULL);
    for (char *rest = list, *line; (line = strsep(&rest, "\n"));) {
        const char *blank = strchr(line, ' ');
        MG_AUTO_FREE char *present = blank ? describe(blank + 1) : NULL;
        if (!present || strcmp(present, line) != 0)
            continue;
        MG_AUTO_FREE char *file = mg_text_format(MG_SHARED_DIRECTORY "/%s", blank + 1);
        unlink(file);
    }
}
