/* DRM's sync objects. Here all that they can stand for, a change of the page table, is complete when its
 * ioctl returns. So an object either has no fence or a signalled one. These need the process's lock. */
#pragma once

#include "driver/ioctls.h"

struct mg_sync_object;

/* NULL unless the call's file has that handle. */
struct mg_sync_object *mg_sync_objects_find(const struct mg_ioctl_call *call, uint32_t handle);

/* Adds a point to its timeline. With point 0, it gets a plain fence in place of its timeline. */
void mg_sync_objects_signal(struct mg_process *process, struct mg_sync_object *object, uint64_t point);

/* For the objects that an operation must wait for. Returns 0 if each has a fence, else an errno. */
int mg_sync_objects_check_inputs(const struct mg_ioctl_call *call, uint64_t handles, uint32_t count);
