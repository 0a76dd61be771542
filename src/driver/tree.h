/* Writes a tree of small files and links. After the first failure, nothing more is done. */
#pragma once

#include <stddef.h>

#include "base/error.h"

#define MG_TREE_PATH_SIZE 256

struct mg_tree {
    int root;
    char here[MG_TREE_PATH_SIZE]; /* The current directory, from the root. */
    bool failed;
    struct mg_error *error;
};

/* Makes a directory, given from the root, and its parents. It becomes the current one. */
void mg_tree_enter(struct mg_tree *tree, const char *format, ...) MG_PRINTF(2);

/* Writes a read-only file in the current directory. */
void mg_tree_write(struct mg_tree *tree, const char *name, const char *format, ...) MG_PRINTF(3);
void mg_tree_write_bytes(struct mg_tree *tree, const char *name, const void *bytes, size_t size);

/* Makes a relative link in the current directory, to a target given from the root. */
void mg_tree_link(struct mg_tree *tree, const char *name, const char *target_format, ...) MG_PRINTF(3);

/* Enters a directory that stands in for the host's, and links to all that the host has there. */
void mg_tree_link_hosts_entries(struct mg_tree *tree, const char *directory);

/* Writes a device's entries in sysfs and its placeholder in /dev. `path` is its directory in sysfs, ends in
 * the name that it has in /dev, and becomes the current one. */
void mg_tree_write_character_device(struct mg_tree *tree, const char *path, const char *class,
                                    const char *dev_folder, unsigned major, unsigned minor);
