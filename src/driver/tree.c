/* Writes a tree of small files and links. */
#include "driver/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/path.h"
#include "node/identity.h"

static void check(struct mg_tree *tree, bool succeeded, const char *path)
{
    if (!succeeded && !tree->failed)
        mg_error_set(tree->error, "cannot write the node's /%s: %s", path, strerror(errno));
    tree->failed |= !succeeded;
}

void mg_tree_enter(struct mg_tree *tree, const char *format, ...)
{
    char path[MG_TREE_PATH_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    memcpy(tree->here, path, sizeof path);
    if (tree->failed || mkdirat(tree->root, path, 0755) == 0 || errno == EEXIST)
        return;
    for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdirat(tree->root, path, 0755);
        *slash = '/';
    }
    check(tree, mkdirat(tree->root, path, 0755) == 0, path);
}

void mg_tree_write_bytes(struct mg_tree *tree, const char *name, const void *bytes, size_t size)
{
    if (tree->failed)
        return;
    char path[2 * MG_TREE_PATH_SIZE];
    snprintf(path, sizeof path, "%s/%s", tree->here, name);
    int file = openat(tree->root, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
    check(tree, file >= 0 && write(file, bytes, size) == (ssize_t)size, path);
    if (file >= 0)
        close(file);
}

void mg_tree_write(struct mg_tree *tree, const char *name, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    check(tree, length >= 0, name);
    if (length < 0)
        return;
    mg_tree_write_bytes(tree, name, text, (size_t)length);
    free(text);
}

void mg_tree_link(struct mg_tree *tree, const char *name, const char *target_format, ...)
{
    if (tree->failed)
        return;
    char path[2 * MG_TREE_PATH_SIZE], target[4 * MG_TREE_PATH_SIZE];
    snprintf(path, sizeof path, "%s/%s", tree->here, name);
    char *end = target;
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/'))
        end = stpcpy(end, "../");
    va_list arguments;
    va_start(arguments, target_format);
    vsnprintf(end, MG_TREE_PATH_SIZE, target_format, arguments);
    va_end(arguments);
    check(tree, symlinkat(target, tree->root, path) == 0, path);
}

void mg_tree_link_hosts_entries(struct mg_tree *tree, const char *directory)
{
    MG_AUTO_FREE char *hosts = mg_text_format("/%s", directory);
    MG_AUTO_WORDS struct mg_words names = mg_path_list(hosts);
    mg_tree_enter(tree, "%s", directory);
    for (size_t i = 0; i < names.count && !tree->failed; i++) {
        MG_AUTO_FREE char *path = mg_text_format("/%s/%s", directory, names.items[i]);
        MG_AUTO_FREE char *target = realpath(path, NULL);
        /* Inside another run, the listing has that run's devices too. */
        if (target && !mg_text_starts_with(names.items[i], MG_PCI_DOMAIN_TEXT ":"))
            check(tree, symlinkat(target, tree->root, path + 1) == 0, path + 1);
    }
}

void mg_tree_write_character_device(struct mg_tree *tree, const char *path, const char *class,
                                    const char *dev_folder, unsigned major, unsigned minor)
{
    const char *name = strrchr(path, '/') + 1;
    char number[24];
    snprintf(number, sizeof number, "%u:%u", major, minor);
    mg_tree_enter(tree, "dev/%s", dev_folder);
    mg_tree_write(tree, name, "%s", "");
    mg_tree_enter(tree, "sys/dev/char");
    mg_tree_link(tree, number, "%s", path);
    mg_tree_enter(tree, "sys/class/%s", class);
    mg_tree_link(tree, name, "%s", path);
    mg_tree_enter(tree, "%s", path);
    mg_tree_link(tree, "subsystem", "sys/class/%s", class);
    mg_tree_write(tree, "dev", "%s\n", number);
    mg_tree_write(tree, "uevent", "MAJOR=%u\nMINOR=%u\nDEVNAME=%s%s\n", major, minor, dev_folder, name);
}
