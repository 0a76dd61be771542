/* Recognises ROCr's connection to an exporter, which listens at the abstract address "hsa" and its pid. */
#include "quirks/ipc_receive.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/socket.h>
#include <sys/un.h>

bool mg_ipc_receive_should_repeat(int socket)
{
    if (errno != EINTR)
        return false;
    struct sockaddr_un peer = {0};
    socklen_t length = sizeof peer - 1; /* So that a NUL ends the name. */
    bool is_rocrs = getpeername(socket, (struct sockaddr *)&peer, &length) == 0 &&
                    peer.sun_family == AF_UNIX && !peer.sun_path[0] &&
                    fnmatch("hsa[0-9]*", peer.sun_path + 1, 0) == 0;
    errno = EINTR;
    return is_rocrs;
}
