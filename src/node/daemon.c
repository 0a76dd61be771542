/* The node daemon's loop: it accepts processes, and answers their requests. */
#include "node/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/table.h"
#include "node/accounting.h"
#include "node/bundle_requests.h"
#include "node/status.h"

/* Nothing wakes the daemon when a dma-buf is closed or a descriptor comes free, so it looks this often. */
#define RETRY_MS 100

enum {
    LIFELINE_SLOT,
    LISTENER_SLOT,
    FIRST_PEER_SLOT,
};

struct peer {
    int socket;
    int questions; /* Where to ask for its status, or -1 until it opens /dev/kfd. */
    int32_t rank;
    struct mg_account account;
};

struct daemon {
    struct mg_node_config config;
    struct mg_accounting *accounting;
    struct mg_table peers;
    bool lacks_descriptors;
};

int mg_node_listen(const char *directory, struct mg_error *error)
{
    int listener = mg_protocol_open(directory, true);
    if (listener < 0)
        mg_error_set(error, "cannot make a socket in %s: %s", directory, strerror(errno));
    return listener;
}

static void accept_peer(struct daemon *daemon, int listener)
{
    int socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    bool lacks_descriptors = socket < 0 && (errno == EMFILE || errno == ENFILE);
    if (lacks_descriptors && !daemon->lacks_descriptors)
        mg_log("the node's daemon is out of descriptors, so a new process must wait: raise `ulimit -Hn`");
    daemon->lacks_descriptors = lacks_descriptors;
    if (socket < 0)
        return;
    struct ucred credentials;
    socklen_t size = sizeof credentials;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0 ||
        (credentials.uid != geteuid() && credentials.uid != 0)) {
        close(socket);
        return;
    }
    struct peer *peer = mg_alloc(sizeof *peer);
    *peer = (struct peer){.socket = socket, .questions = -1, .account.pid = credentials.pid};
    mg_table_add(&daemon->peers, peer);
}

static void drop_peer(struct daemon *daemon, uint32_t number)
{
    struct peer *peer = mg_table_get(&daemon->peers, number);
    if (!peer)
        return;
    mg_accounting_close_account(daemon->accounting, &peer->account);
    close(peer->socket);
    if (peer->questions >= 0)
        close(peer->questions);
    free(peer);
    mg_table_remove(&daemon->peers, number);
}

/* Returns a file with the VRAM in use and then each process's share of it. The processes send the rest to
 * `answers` themselves, so that one which is stopped does not hold up the daemon. */
static int write_status(struct daemon *daemon, int answers)
{
    uint64_t vram_bytes[MG_MAX_GPUS];
    mg_accounting_collect(daemon->accounting);
    for (unsigned gpu = 0; gpu < MG_MAX_GPUS; gpu++)
        vram_bytes[gpu] = mg_accounting_vram_used(daemon->accounting, gpu);
    int file = memfd_create("morgana-status", MFD_CLOEXEC);
    bool written = file >= 0 && write(file, vram_bytes, sizeof vram_bytes) == sizeof vram_bytes;

    for (uint32_t number = 0; written && number < daemon->peers.end; number++) {
        const struct peer *peer = mg_table_get(&daemon->peers, number);
        if (!peer || peer->questions < 0)
            continue;
        struct mg_process_status status = {.pid = peer->account.pid, .rank = peer->rank};
        memcpy(status.vram_bytes, peer->account.vram_bytes, sizeof status.vram_bytes);
        written = write(file, &status, sizeof status) == sizeof status;
        mg_protocol_send(peer->questions, &status.pid, sizeof status.pid, answers, MSG_DONTWAIT);
    }
    if (!written && file >= 0)
        close(file);
    return written ? file : -1;
}

/* Returns false when the peer has gone, is done, or does not speak the protocol. */
static bool serve_peer(struct daemon *daemon, struct peer *peer)
{
    struct mg_message message;
    int received;
    if (!mg_protocol_receive(peer->socket, &message, sizeof message, &received))
        return errno == EAGAIN;

    int sent = -1;
    if (message.version != MG_PROTOCOL_VERSION) {
        message.error = EPROTO;
    } else if (message.kind == MG_REQUEST_BUNDLE_TARGETS || message.kind == MG_REQUEST_UNPACK_BUNDLE) {
        mg_node_answer_about_bundle(peer->socket, &message, received, daemon->config.profile.target);
        return false;
    } else if (message.kind == MG_REQUEST_STATUS) {
        sent = write_status(daemon, received);
        message.error = sent < 0 ? errno : 0;
    } else {
        sent = mg_accounting_answer(daemon->accounting, &peer->account, &message, received);
    }
    if (message.kind == MG_REQUEST_COMPUTE && !message.error && peer->questions < 0) {
        peer->rank = message.rank;
        peer->questions = received;
    } else if (received >= 0) {
        close(received);
    }
    bool replied = mg_protocol_send(peer->socket, &message, sizeof message, sent, 0);
    if (sent >= 0)
        close(sent);
    return replied;
}

/* Dead peers go first, so that whoever saw a process end also sees its memory free. poll looks at one socket
 * after another, and may have found a request but missed an earlier end, so this looks again. */
static void drop_the_dead(struct daemon *daemon, struct pollfd *peer_slots, uint32_t count)
{
    struct pollfd *ends = mg_alloc(count * sizeof *ends);
    for (uint32_t i = 0; i < count; i++)
        ends[i].fd = peer_slots[i].fd;
    TEMP_FAILURE_RETRY(poll(ends, count, 0));
    for (uint32_t i = 0; i < count; i++) {
        if ((peer_slots[i].revents | ends[i].revents) & (POLLHUP | POLLERR)) {
            drop_peer(daemon, i);
            peer_slots[i].revents = 0;
        }
    }
    free(ends);
}

static bool serve(struct daemon *daemon, int listener, int lifeline, struct mg_error *error)
{
    struct pollfd *slots = NULL;
    size_t capacity = 0;
    int ready;
    do {
        uint32_t count = daemon->peers.end;
        slots = mg_alloc_grow(slots, &capacity, FIRST_PEER_SLOT + count, sizeof *slots);
        slots[LIFELINE_SLOT] = (struct pollfd){.fd = lifeline, .events = POLLIN};
        slots[LISTENER_SLOT] =
            (struct pollfd){.fd = daemon->lacks_descriptors ? -1 : listener, .events = POLLIN};
        struct pollfd *peer_slots = slots + FIRST_PEER_SLOT;
        for (uint32_t i = 0; i < count; i++) {
            const struct peer *peer = mg_table_get(&daemon->peers, i);
            peer_slots[i] = (struct pollfd){.fd = peer ? peer->socket : -1, .events = POLLIN};
        }
        int timeout = mg_accounting_collect(daemon->accounting) || daemon->lacks_descriptors ? RETRY_MS : -1;
        ready = (int)TEMP_FAILURE_RETRY(poll(slots, FIRST_PEER_SLOT + count, timeout));

        drop_the_dead(daemon, peer_slots, count);
        for (uint32_t i = 0; i < count; i++)
            if (peer_slots[i].revents == POLLIN && !serve_peer(daemon, mg_table_get(&daemon->peers, i)))
                drop_peer(daemon, i);
        if (slots[LISTENER_SLOT].revents || daemon->lacks_descriptors)
            accept_peer(daemon, listener);
    } while (ready >= 0 && !slots[LIFELINE_SLOT].revents);

    if (ready < 0)
        mg_error_set(error, "the node's daemon cannot wait for requests: %s", strerror(errno));
    free(slots);
    return ready >= 0;
}

/* Each process costs two descriptors, and each open dma-buf one. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

bool mg_node_serve(const char *directory, int listener, int lifeline, struct mg_error *error)
{
    struct daemon daemon = {0};
    if (!mg_node_read_config(directory, &daemon.config, error))
        return false;
    if (fcntl(listener, F_SETFL, O_NONBLOCK) != 0)
        return mg_error_set(error, "cannot listen in %s: %s", directory, strerror(errno));
    int handle = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (handle < 0)
        return mg_error_set(error, "cannot open %s: %s", directory, strerror(errno));
    raise_descriptor_limit();

    daemon.accounting = mg_accounting_create(&daemon.config, handle, error);
    bool served = daemon.accounting && serve(&daemon, listener, lifeline, error);
    for (uint32_t number = 0; number < daemon.peers.end; number++)
        drop_peer(&daemon, number);
    mg_table_clear(&daemon.peers);
    if (daemon.accounting)
        mg_accounting_destroy(daemon.accounting);
    close(handle);
    return served;
}
