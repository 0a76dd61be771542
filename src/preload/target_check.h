/* Explains why a kernel or a variable cannot be used when its fat binary has no code for the GPU, which HIP
 * does not. A program may well link such code and never use it, so nothing is said, or even read, before the
 * first use. */
#pragma once

#include "preload/fat_binary.h"

/* `handle` is what HIP gave for it. That is NULL if HIP, once started, has already failed to load it. */
void mg_target_check_add_binary(const void *handle, const struct mg_fat_binary *binary);

/* `address` is what stands for the kernel or variable in the host's code. */
void mg_target_check_add_symbol(const void *handle, const void *address, const char *name);

/* HIP loads the fat binaries of all managed variables at the first launch of any kernel. */
void mg_target_check_add_managed_variable(const void *handle, const void *address, const char *name);

/* To be called before HIP is given the address, which may be anything. */
void mg_target_check_use(const void *address);
void mg_target_check_launch(const void *address);
