/* The sockets have abstract names, so a process that is killed leaves no file behind. */
#include "driver/debug_link.h"

#include <fcntl.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static int open_socket(enum mg_debug_side side, pid_t debuggee, bool listens)
{
    /* Containers may share a network, and each have a process of that number. */
    struct stat pids = {0};
    stat("/proc/self/ns/pid", &pids);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "morgana-%s-%lu-%d",
                          side == MG_DEBUGGER ? "debugger" : "debuggee", pids.st_ino, debuggee);
    socklen_t size = offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length;

    /* A stranger's socket with a full backlog must not hold up a connect. */
    int endpoint = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | (listens ? 0 : SOCK_NONBLOCK), 0);
    const struct sockaddr *name = (const struct sockaddr *)&address;
    if (endpoint < 0 || (listens ? bind(endpoint, name, size) == 0 && listen(endpoint, SOMAXCONN) == 0
                                 : connect(endpoint, name, size) == 0 && fcntl(endpoint, F_SETFL, 0) == 0))
        return endpoint;
    close(endpoint);
    return -1;
}

int mg_debug_link_listen(enum mg_debug_side side, pid_t debuggee)
{
    return open_socket(side, debuggee, true);
}

int mg_debug_link_connect(enum mg_debug_side side, pid_t debuggee)
{
    return open_socket(side, debuggee, false);
}

pid_t mg_debug_link_peer(int socket, enum mg_debug_side peers_side)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    bool is_known = getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
    return is_known && (peer.uid == geteuid() || (peers_side == MG_DEBUGGER ? peer.uid : geteuid()) == 0)
               ? peer.pid
               : 0;
}
