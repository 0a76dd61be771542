/* The program's memory, through pointers that may be bad. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* For ioctls, which answer EFAULT if these return false. Where a container forbids the system calls that
 * check a pointer, any but NULL is trusted. */
bool mg_user_read(uint64_t address, void *to, size_t size);
bool mg_user_write(uint64_t address, const void *from, size_t size);

/* For memory that may be gone through no fault of the program's. It trusts no pointer. */
bool mg_user_peek(uint64_t address, void *to, size_t size);

static inline void *mg_user_pointer(uint64_t address)
{
    return (void *)(uintptr_t)address;
}
