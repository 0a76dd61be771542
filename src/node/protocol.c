/* Carries messages and descriptors over a node's socket. */
#include "node/protocol.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/socket.h"

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
};

bool mg_protocol_send(int socket, const void *message, size_t size, int descriptor, int flags)
{
    union control control = {.space = ""};
    struct iovec data = {(void *)message, size};
    struct msghdr header = {.msg_iov = &data, .msg_iovlen = 1};
    if (descriptor >= 0) {
        control.header.cmsg_len = CMSG_LEN(sizeof descriptor);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &descriptor, sizeof descriptor);
        header.msg_control = &control;
        header.msg_controllen = sizeof control;
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &header, flags | MSG_NOSIGNAL)) == (ssize_t)size;
}

bool mg_protocol_receive(int socket, void *message, size_t size, int *descriptor)
{
    union control control = {.space = ""};
    struct iovec data = {message, size};
    /* Space for exactly one descriptor: the kernel closes any more. */
    struct msghdr header = {
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = CMSG_LEN(sizeof(int))};
    ssize_t length = TEMP_FAILURE_RETRY(recvmsg(socket, &header, MSG_CMSG_CLOEXEC | MSG_TRUNC));
    *descriptor = -1;
    if (length < 0)
        return false;
    if (control.header.cmsg_type == SCM_RIGHTS && control.header.cmsg_len == CMSG_LEN(sizeof(int)))
        memcpy(descriptor, CMSG_DATA(&control.header), sizeof *descriptor);
    if (length == (ssize_t)size)
        return true;
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
    errno = length ? EPROTO : ECONNRESET;
    return false;
}

bool mg_protocol_call(int socket, struct mg_message *message, int sent, int *received)
{
    message->version = MG_PROTOCOL_VERSION;
    return mg_protocol_send(socket, message, sizeof *message, sent, 0) &&
           mg_protocol_receive(socket, message, sizeof *message, received);
}

int mg_protocol_open(const char *directory, bool listening)
{
    return mg_socket_open(directory, MG_SOCKET_NAME, listening);
}
