/* A device file's descriptor is the arena, opened again, so mmap works on it with no help. What it stands
 * for is kept in its file position, which follows it through dup, fork, exec and sockets. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct mg_device_file {
    dev_t device;
    pid_t opener;
    uint64_t identity; /* The same for copies of a descriptor, and different for each open. */
};

/* Returns -1 and sets errno on failure. Of `flags`, the access mode and O_CLOEXEC count. */
int mg_descriptor_open(int arena, dev_t device, int flags);

/* Returns false, with errno unchanged, for any other descriptor. */
bool mg_descriptor_identify(int descriptor, struct mg_device_file *file);

/* The device that a link such as /proc/PID/fd/N stands for, or NULL. Release it with free. */
char *mg_descriptor_name(const char *link);

/* The GPU of a DRM node. */
unsigned mg_descriptor_gpu(dev_t device);
