/* Accepts connections from both sides, and gives each a thread. */
#include "gateway/gateway.h"

#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/log.h"
#include "base/socket.h"
#include "base/text.h"
#include "base/thread.h"
#include "gateway/bridge.h"
#include "gateway/handshake.h"
#include "gateway/hosts.h"
#include "nic/fabric.h"

enum {
    MOST_HANDSHAKES = 256, /* At once. Strangers get no more threads than this. */
    DRAIN_MS = 1500,
    PAUSE_US = 1000,
};

static const struct mg_gateway *self;
static sem_t handshakes;
static atomic_uint bridges;

bool mg_gateway_open(struct mg_gateway *gateway, const char *node_directory, uint32_t node, const char *job,
                     const char *head, uint16_t head_port, struct mg_error *error)
{
    *gateway = (struct mg_gateway){mg_text_format("%s/" MG_FABRIC_DIRECTORY, node_directory),
                                   node,
                                   mg_text_format("%s", head),
                                   head_port,
                                   .local_listener = -1,
                                   .network_listener = -1};
    if (!mg_key_for_job(job, &gateway->key, error))
        return false;
    /* A host cannot tell for sure whether it is the head, so each offers what the head must. */
    if ((gateway->network_listener = mg_handshake_listen(head_port)) < 0)
        gateway->network_listener = mg_handshake_listen(0);
    struct sockaddr_in address = {0};
    if (gateway->network_listener < 0 ||
        getsockname(gateway->network_listener, &address, &(socklen_t){sizeof address}) != 0 ||
        (gateway->local_listener = mg_socket_open(gateway->fabric, MG_FABRIC_GATEWAY_SOCKET, true)) < 0)
        return mg_error_set(error, "cannot listen for the NICs of other hosts: %m");
    gateway->port = ntohs(address.sin_port);
    return true;
}

void mg_gateway_close(struct mg_gateway *gateway)
{
    close(gateway->local_listener);
    close(gateway->network_listener);
    free(gateway->fabric);
    free(gateway->head);
}

/* Returns a socket to the other host's gateway, which has reached the process, or -1. */
static int reach(struct mg_fabric_address to, struct mg_error *error)
{
    struct sockaddr_in host;
    if (!mg_gateway_hosts_find(to.node, &host, error))
        return -1;
    int remote = mg_handshake_call(&self->key, host,
                                   (struct mg_greeting){.purpose = MG_GREETING_CONNECT, .to = to}, error);
    bool is_reached = false;
    if (remote >= 0 && mg_handshake_receive(remote, &is_reached, sizeof is_reached) && is_reached)
        return remote;
    /* A gateway ends with the last process of its host. */
    if (remote >= 0)
        mg_error_set(error, "the peer's process has ended");
    else if (errno == ECONNREFUSED || errno == ECONNRESET)
        mg_error_set(error, "the peer's process has ended, or a firewall rejects port %u of its host",
                     ntohs(host.sin_port));
    if (remote >= 0)
        close(remote);
    return -1;
}

static void *serve_process(void *argument)
{
    int local = (int)(intptr_t)argument;
    struct mg_channel channel = {0};
    struct mg_fabric_address to;
    struct mg_error error;
    bridges++;
    if (mg_channel_accept(&channel, local, &to)) {
        int remote = reach(to, &error);
        if (remote >= 0)
            mg_bridge_carry(&channel, local, remote);
        else
            mg_bridge_refuse(&channel, local, error.text);
    }
    mg_channel_close(&channel);
    close(local);
    bridges--;
    return NULL;
}

static void connect_host_to_process(int remote, struct mg_fabric_address to)
{
    struct mg_channel channel = {0};
    bridges++;
    int local = to.node == self->node ? mg_fabric_dial(self->fabric, to) : -1;
    bool is_reached = local >= 0 && mg_channel_offer(&channel, local, to);
    if (mg_handshake_send(remote, &is_reached, sizeof is_reached) && is_reached)
        mg_bridge_carry(&channel, local, remote);
    else
        close(remote);
    mg_channel_close(&channel);
    if (local >= 0)
        close(local);
    bridges--;
}

static void *serve_host(void *argument)
{
    int remote = (int)(intptr_t)argument;
    struct mg_greeting greeting;
    bool is_trusted = mg_handshake_answer(&self->key, remote, &greeting);
    sem_post(&handshakes);
    if (!is_trusted)
        close(remote);
    else if (greeting.purpose == MG_GREETING_CONNECT)
        connect_host_to_process(remote, greeting.to);
    else
        mg_gateway_hosts_serve(remote, &greeting);
    return NULL;
}

static void start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    if ((errno = mg_thread_start(&thread, run, argument)))
        mg_log_fatal("the NICs' gateway cannot start a thread: %m");
    pthread_detach(thread);
}

static void *accept_connections(void *listener)
{
    bool is_local = listener == &self->local_listener;
    for (;;) {
        if (!is_local)
            sem_wait(&handshakes);
        int socket;
        while ((socket = accept4(*(const int *)listener, NULL, NULL, SOCK_CLOEXEC)) < 0)
            usleep(PAUSE_US);
        start_thread(is_local ? serve_process : serve_host, (void *)(intptr_t)socket);
    }
    return NULL;
}

static void *follow_hosts(void *unused)
{
    mg_gateway_hosts_follow(self);
    return unused;
}

void mg_gateway_start(const struct mg_gateway *gateway)
{
    /* Each pair of processes takes two descriptors here. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    self = gateway;
    sem_init(&handshakes, 0, MOST_HANDSHAKES);
    start_thread(accept_connections, (void *)&gateway->local_listener);
    start_thread(accept_connections, (void *)&gateway->network_listener);
    start_thread(follow_hosts, NULL);
}

void mg_gateway_drain(void)
{
    for (unsigned waited = 0; bridges && waited < DRAIN_MS; waited++)
        usleep(PAUSE_US);
}
