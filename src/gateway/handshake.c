/* A challenge each way. */
#include "gateway/handshake.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

enum {
    PROTOCOL_VERSION = 1, /* It covers nic/packet.h too. */
    PATIENCE_SECONDS = 20,
    DEAD_HOST_PROBES = 3,
};

/* What both ends sign. With the address that was called in it, a stranger cannot pass a call on to a gateway
 * and then take the connection over. */
struct transcript {
    struct mg_key challenge, reply_challenge;
    struct mg_greeting greeting;
    uint32_t version, address, port;
    uint32_t is_reply;
};

struct call {
    struct mg_key challenge;
    struct mg_greeting greeting;
    struct mg_key signature;
};

int mg_handshake_listen(uint16_t port)
{
    const struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0 || (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                         bind(listener, &address, sizeof address) == 0 && listen(listener, SOMAXCONN) == 0))
        return listener;
    close(listener);
    return -1;
}

bool mg_handshake_resolve(const char *name, uint16_t port, struct sockaddr_in *host, struct mg_error *error)
{
    struct addrinfo *found;
    int cause =
        getaddrinfo(name, NULL, &(struct addrinfo){.ai_family = AF_INET, .ai_socktype = SOCK_STREAM}, &found);
    if (cause)
        return mg_error_set(error, "cannot find an IPv4 address of the host %s: %s", name,
                            gai_strerror(cause));
    *host = *(const struct sockaddr_in *)found->ai_addr;
    host->sin_port = htons(port);
    freeaddrinfo(found);
    return true;
}

static void prepare(int socket)
{
    const struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &(int){PATIENCE_SECONDS}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPINTVL, &(int){PATIENCE_SECONDS}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPCNT, &(int){DEAD_HOST_PROBES}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

bool mg_handshake_send(int socket, const void *message, size_t size)
{
    return TEMP_FAILURE_RETRY(send(socket, message, size, MSG_NOSIGNAL)) == (ssize_t)size;
}

bool mg_handshake_receive(int socket, void *message, size_t size)
{
    ssize_t received = TEMP_FAILURE_RETRY(recv(socket, message, size, MSG_WAITALL));
    errno = received < 0 ? errno : ECONNRESET;
    return received == (ssize_t)size;
}

static struct mg_key sign(const struct mg_key *key, struct mg_key challenge, const struct call *call,
                          struct sockaddr_in called, bool is_reply)
{
    const struct transcript transcript = {challenge,        call->challenge,        call->greeting,
                                          PROTOCOL_VERSION, called.sin_addr.s_addr, called.sin_port,
                                          is_reply};
    return mg_key_sign(key, &transcript, sizeof transcript);
}

static bool are_equal(struct mg_key a, struct mg_key b)
{
    return !((a.words[0] ^ b.words[0]) | (a.words[1] ^ b.words[1]));
}

static bool make_challenge(struct mg_key *challenge)
{
    return getrandom(challenge, sizeof *challenge, 0) == sizeof *challenge;
}

static bool introduce(const struct mg_key *key, int socket, struct sockaddr_in host,
                      struct mg_greeting greeting)
{
    struct mg_key challenge, reply;
    struct call call = {.greeting = greeting};
    if (!make_challenge(&call.challenge) || !mg_handshake_receive(socket, &challenge, sizeof challenge))
        return false;
    call.signature = sign(key, challenge, &call, host, false);
    if (!mg_handshake_send(socket, &call, sizeof call) || !mg_handshake_receive(socket, &reply, sizeof reply))
        return false;
    errno = EACCES;
    return are_equal(reply, sign(key, challenge, &call, host, true));
}

int mg_handshake_call(const struct mg_key *key, struct sockaddr_in host, struct mg_greeting greeting,
                      struct mg_error *error)
{
    int remote = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (remote >= 0)
        prepare(remote);
    if (remote >= 0 && connect(remote, &host, sizeof host) == 0 && introduce(key, remote, host, greeting))
        return remote;
    int cause = errno;
    char name[INET_ADDRSTRLEN];
    mg_error_set(error, "cannot reach morgana at %s:%u: %s",
                 inet_ntop(AF_INET, &host.sin_addr, name, sizeof name), ntohs(host.sin_port),
                 cause == EACCES
                     ? "it has another key. Hosts that share no home directory need one " MG_NIC_KEY_VARIABLE
                     : strerror(cause));
    if (remote >= 0)
        close(remote);
    errno = cause;
    return -1;
}

bool mg_handshake_answer(const struct mg_key *key, int socket, struct mg_greeting *greeting)
{
    struct sockaddr_in called = {0};
    struct mg_key challenge;
    struct call call;
    prepare(socket);
    if (getsockname(socket, &called, &(socklen_t){sizeof called}) != 0 || !make_challenge(&challenge) ||
        !mg_handshake_send(socket, &challenge, sizeof challenge) ||
        !mg_handshake_receive(socket, &call, sizeof call))
        return false;
    bool is_trusted = are_equal(call.signature, sign(key, challenge, &call, called, false));
    struct mg_key reply = is_trusted ? sign(key, challenge, &call, called, true) : (struct mg_key){0};
    *greeting = call.greeting;
    return mg_handshake_send(socket, &reply, sizeof reply) && is_trusted;
}
