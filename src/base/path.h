/* Whole files and directories, by their paths. A failure leaves its cause in errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"

bool mg_path_exists(const char *path);

/* The path itself, or the working directory joined to it. Release with free. */
char *mg_path_absolute(const char *path);

/* The directory that a path is in. Release with free. */
char *mg_path_parent(const char *path);

/* The executable file that a shell would run for `name`, or NULL. Release with free. */
char *mg_path_find_command(const char *name, const char *search_path);

/* The contents with a NUL after them, or NULL. `length` may be NULL. Release with free. */
char *mg_path_read(const char *path, size_t *length);
char *mg_path_read_descriptor(int descriptor, size_t *length);

/* Replaces the file in one step, so that a reader sees all of the old text or all of the new. */
bool mg_path_write(const char *path, const char *text, struct mg_error *error);

/* For a file that the user names, which is written in place: it may be a link, or mounted into a container.
 * The first returns NULL on failure. The second closes the file, and fails if any write has. It then empties
 * the file, since viewers would show a part as if it were all. */
FILE *mg_path_begin_output(const char *path, struct mg_error *error);
bool mg_path_end_output(FILE *file, const char *path, struct mg_error *error);

/* The last `lines` lines of a file, of those after `offset`, or NULL if there are none. Release with free. */
char *mg_path_read_tail(const char *path, off_t offset, unsigned lines);

/* The names in a directory, sorted, without "." and "..". Empty if it cannot be read. */
struct mg_words mg_path_list(const char *directory);

/* Makes a directory and its missing parents, all with `mode`. */
bool mg_path_make_directories(const char *path, mode_t mode, struct mg_error *error);

/* Removes a file or a tree, following no link and entering no other file system. */
bool mg_path_remove(const char *path, struct mg_error *error);

/* Opens a file, creating it with LOCK_EX, and takes that flock on it. Returns the descriptor or -1. */
int mg_path_lock(const char *path, int operation);
