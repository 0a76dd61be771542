/* The kernel driver as a process meets it: device files and their ioctls. Every function may be called
 * from any thread, and before any constructor has run. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/* Opens /dev/kfd or a DRM node, given its device number. Returns -1 and sets errno on failure. */
int mg_driver_open(dev_t device, int flags);

/* If `status` is that of one of the driver's descriptors, makes it describe the device file. */
void mg_driver_correct_status(int descriptor, struct stat *status);

/* Returns false if the request is not for this driver. Otherwise `*error` gets 0 or an errno. */
bool mg_driver_ioctl(int descriptor, unsigned long request, void *argument, int *error);
