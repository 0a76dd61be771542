/* The list of hosts that the head keeps, and each host's copy. */
#include "gateway/hosts.h"

#include <errno.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"

enum {
    RETRY_US = 50000,
    FIND_SECONDS = 30,
};

struct host {
    uint32_t node, address, port; /* The last two in the network's order. */
};

struct list {
    struct host *hosts;
    size_t count, capacity;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct list registered, known;
static struct mg_error obstacle; /* Why the head has not been reached, or empty. */
static bool expects_more = true;

static void add(struct list *list, struct host host)
{
    pthread_mutex_lock(&lock);
    list->hosts = mg_alloc_grow(list->hosts, &list->capacity, list->count + 1, sizeof host);
    list->hosts[list->count++] = host;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

static void note_state(const struct mg_error *error, bool goes_on)
{
    pthread_mutex_lock(&lock);
    obstacle = *error;
    expects_more = goes_on;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

void mg_gateway_hosts_serve(int socket, const struct mg_greeting *greeting)
{
    struct sockaddr_in caller = {0};
    bool is_open = getpeername(socket, &caller, &(socklen_t){sizeof caller}) == 0;
    if (is_open)
        add(&registered,
            (struct host){greeting->to.node, caller.sin_addr.s_addr, htons((uint16_t)greeting->port)});
    for (size_t told = 0; is_open; told++) {
        pthread_mutex_lock(&lock);
        while (told == registered.count)
            pthread_cond_wait(&changed, &lock);
        struct host host = registered.hosts[told];
        pthread_mutex_unlock(&lock);
        is_open = mg_handshake_send(socket, &host, sizeof host);
    }
    close(socket);
}

/* The head may start later than this host. */
static int register_with_head(const struct mg_gateway *gateway, struct sockaddr_in *head,
                              struct mg_error *error)
{
    const struct mg_greeting greeting = {MG_GREETING_REGISTER, {.node = gateway->node}, gateway->port};
    if (!mg_handshake_resolve(gateway->head, gateway->head_port, head, error))
        return -1;
    int socket;
    while ((socket = mg_handshake_call(&gateway->key, *head, greeting, error)) < 0 && errno != EACCES) {
        note_state(error, true);
        usleep(RETRY_US);
    }
    return socket;
}

void mg_gateway_hosts_follow(const struct mg_gateway *gateway)
{
    struct sockaddr_in head;
    struct mg_error error;
    int socket = register_with_head(gateway, &head, &error);
    if (socket < 0) {
        mg_log("the NICs of node %u reach no other host: %s", gateway->node, error.text);
        note_state(&error, false);
        return;
    }
    note_state(&(struct mg_error){""}, true);
    for (struct host host;;) {
        if (mg_handshake_receive(socket, &host, sizeof host)) {
            /* The head sees itself at a loopback address. */
            if (ntohl(host.address) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET)
                host.address = head.sin_addr.s_addr;
            add(&known, host);
        } else if (errno != EAGAIN) {
            break;
        }
    }
    close(socket);
    note_state(&(struct mg_error){""}, false);
}

static const struct host *find_known(uint32_t node)
{
    for (size_t i = 0; i < known.count; i++)
        if (known.hosts[i].node == node)
            return &known.hosts[i];
    return NULL;
}

bool mg_gateway_hosts_find(uint32_t node, struct sockaddr_in *address, struct mg_error *error)
{
    const struct timespec deadline = {.tv_sec = time(NULL) + FIND_SECONDS};
    pthread_mutex_lock(&lock);
    while (!find_known(node) && expects_more && pthread_cond_timedwait(&changed, &lock, &deadline) == 0) {
    }
    const struct host *host = find_known(node);
    if (host)
        *address = (struct sockaddr_in){
            .sin_family = AF_INET, .sin_port = (uint16_t)host->port, .sin_addr = {host->address}};
    else if (*obstacle.text)
        *error = obstacle;
    else
        mg_error_set(error, "no host has joined the job as node %u", node);
    pthread_mutex_unlock(&lock);
    return host;
}
