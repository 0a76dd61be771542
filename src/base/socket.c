/* Opens Unix sockets by paths of any length. */
#include "base/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

int mg_socket_open(const char *directory, const char *name, bool listening)
{
    int handle = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (handle < 0)
        return -1;
    /* A socket's address holds 108 bytes, and the directory's path may be longer. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/thread-self/fd/%d/%s", handle, name);

    int endpoint = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    const struct sockaddr *place = (const struct sockaddr *)&address;
    bool ready = endpoint >= 0 &&
                 (listening ? bind(endpoint, place, sizeof address) == 0 && listen(endpoint, SOMAXCONN) == 0
                            : TEMP_FAILURE_RETRY(connect(endpoint, place, sizeof address)) == 0);
    int cause = errno;
    close(handle);
    if (!ready && endpoint >= 0)
        close(endpoint);
    errno = cause;
    return ready ? endpoint : -1;
}
