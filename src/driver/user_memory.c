/* Lets Linux do the copying, so that a bad pointer is an error and not a signal. */
#include "driver/user_memory.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* Linux checks both sides. */
static ssize_t checked_copy(void *to, const void *from, size_t size)
{
    struct iovec local = {to, size}, remote = {(void *)from, size};
    return process_vm_readv(gettid(), &local, 1, &remote, 1, 0);
}

static bool copy(void *to, const void *from, size_t size)
{
    if (!size)
        return true;
    ssize_t copied = checked_copy(to, from, size);
    if (copied >= 0 || errno == EFAULT || !to || !from)
        return copied == (ssize_t)size;
    memcpy(to, from, size);
    return true;
}

bool mg_user_read(uint64_t address, void *to, size_t size)
{
    return copy(to, mg_user_pointer(address), size);
}

bool mg_user_write(uint64_t address, const void *from, size_t size)
{
    return copy(mg_user_pointer(address), from, size);
}

bool mg_user_peek(uint64_t address, void *to, size_t size)
{
    return checked_copy(to, mg_user_pointer(address), size) == (ssize_t)size;
}
