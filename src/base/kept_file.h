/* One of morgana's descriptors inside a program, which may close it and reuse its number. */
#pragma once

#include <sys/types.h>

struct mg_kept_file {
    int number;
    dev_t device;
    ino_t inode;
};

/* Takes over a close-on-exec descriptor, or -1. It gets another number if it has that of a standard stream
 * which the program has closed, since the program may still write there. */
struct mg_kept_file mg_kept_file_of(int number);

/* The descriptor, or -1 if it is no longer that file's. */
int mg_kept_file_number(const struct mg_kept_file *file);

void mg_kept_file_close(const struct mg_kept_file *file);
