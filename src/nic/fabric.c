/* Slots, and the connections between them. */
#include "nic/fabric.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/socket.h"
#include "base/text.h"
#include "driver/paths.h"
#include "nic/links.h"
#include "nic/queue_pairs.h"

#define SOCKET_NAME "%u.%u"
#define SLOTS (1U << (24 - MG_QP_INDEX_BITS))

static char *directory;
static struct mg_fabric_address own;
static struct mg_watch claim, listener;
static LIST_HEAD(, mg_connection) connections;

bool mg_fabric_add_node(const char *run_directory, const char *node_directory, struct mg_error *error)
{
    MG_AUTO_FREE char *shared = mg_text_format("%s/" MG_FABRIC_DIRECTORY, run_directory);
    MG_AUTO_FREE char *link = mg_text_format("%s/" MG_FABRIC_DIRECTORY, node_directory);
    return ((mkdir(shared, S_IRWXU) == 0 || errno == EEXIST) && symlink(shared, link) == 0) ||
           mg_error_set(error, "cannot make %s: %m", link);
}

int mg_fabric_dial(const char *fabric_directory, struct mg_fabric_address address)
{
    MG_AUTO_FREE char *name = mg_text_format(SOCKET_NAME, address.node, address.slot);
    return mg_socket_open(fabric_directory, name, false);
}

static void take_wakeup(void *owner)
{
    struct mg_connection *connection = owner;
    int socket = connection->watch.file.number;
    if (connection->channel.memory ? mg_channel_take_wakeup(socket)
                                   : mg_channel_accept(&connection->channel, socket, &connection->peer))
        return;
    /* What it has sent is still to be read. */
    connection->has_ended = true;
    mg_watch_end(&connection->watch);
}

static struct mg_connection *add_connection(int socket)
{
    struct mg_connection *connection = mg_alloc(sizeof *connection);
    mg_watch_begin(&connection->watch, socket, take_wakeup, connection);
    LIST_INSERT_HEAD(&connections, connection, among_all);
    return connection;
}

static void accept_connection(void *unused)
{
    (void)unused;
    int socket = accept4(listener.file.number, NULL, NULL, SOCK_CLOEXEC);
    if (socket >= 0)
        add_connection(socket);
    else if (errno == EMFILE || errno == ENFILE)
        mg_log_fatal("the NIC cannot take a connection: %m (raise `ulimit -n`)");
}

/* Slots that have never been used come first, so that a packet for a process that has ended finds no other.
 */
static int claim_slot(void)
{
    for (int flags = O_CREAT | O_EXCL;; flags = 0) {
        for (own.slot = 1; own.slot < SLOTS; own.slot++) {
            MG_AUTO_FREE char *path =
                mg_text_format("%s/" SOCKET_NAME ".lock", directory, own.node, own.slot);
            int file = open(path, O_RDWR | O_CLOEXEC | flags, S_IRUSR | S_IWUSR);
            if (file < 0 && errno != EEXIST)
                return -1;
            if (file >= 0 && flock(file, LOCK_EX | LOCK_NB) == 0)
                return file;
            if (file >= 0)
                close(file);
        }
        errno = EUSERS;
        if (!flags)
            return -1;
    }
}

bool mg_fabric_join(void)
{
    free(directory);
    directory = mg_text_format("%s/" MG_FABRIC_DIRECTORY, mg_paths_node_directory());
    own.node = mg_paths_node_config()->node_rank;
    mkdir(directory, S_IRWXU);
    int lock = claim_slot();
    MG_AUTO_FREE char *path = mg_text_format("%s/" SOCKET_NAME, directory, own.node, own.slot);
    if (lock >= 0)
        unlink(path);
    int socket = lock >= 0 && mg_links_open(directory, own.node)
                     ? mg_socket_open(directory, basename(path), true)
                     : -1;
    if (socket < 0) {
        mg_log(errno == EUSERS ? "a node's NICs serve at most %u processes" : "cannot open a NIC: %m",
               SLOTS - 1);
        if (lock >= 0)
            close(lock);
        return false;
    }
    mg_watch_begin(&claim, lock, NULL, NULL);
    mg_watch_begin(&listener, socket, accept_connection, NULL);
    return true;
}

uint32_t mg_fabric_slot(void)
{
    return own.slot;
}

struct mg_connection *mg_fabric_connect(struct mg_fabric_address address)
{
    for (struct mg_connection *known = LIST_FIRST(&connections); known; known = LIST_NEXT(known, among_all))
        if (known->is_outgoing && known->peer.node == address.node && known->peer.slot == address.slot)
            return known;
    int socket = mg_fabric_dial(directory, address);
    if (socket < 0 && errno == ENOENT && address.node != own.node)
        socket = mg_socket_open(directory, MG_FABRIC_GATEWAY_SOCKET, false);
    if (socket < 0)
        return NULL;
    struct mg_connection *connection = add_connection(socket);
    connection->is_outgoing = true;
    connection->peer = address;
    if (mg_channel_offer(&connection->channel, connection->watch.file.number, address))
        return connection;
    int cause = errno;
    mg_fabric_disconnect(connection);
    errno = cause;
    return NULL;
}

struct mg_connection *mg_fabric_first_connection(void)
{
    return LIST_FIRST(&connections);
}

void mg_fabric_disconnect(struct mg_connection *connection)
{
    mg_watch_end(&connection->watch);
    mg_channel_close(&connection->channel);
    LIST_REMOVE(connection, among_all);
    free(connection);
}

static size_t packet_size(uint32_t payload_size)
{
    return sizeof(struct mg_packet) + mg_round_up(payload_size, sizeof(struct mg_packet));
}

struct mg_packet *mg_connection_reserve(const struct mg_connection *connection, uint32_t payload_size)
{
    size_t room;
    struct mg_packet *packet = mg_channel_room(&connection->channel, &room);
    return room >= packet_size(payload_size) ? packet : NULL;
}

void mg_connection_send(struct mg_connection *connection, const struct mg_packet *packet)
{
    mg_channel_produce(&connection->channel, packet_size(packet->payload_size));
}

const struct mg_packet *mg_connection_peek(struct mg_connection *connection)
{
    size_t size = 0;
    const struct mg_packet *packet =
        connection->channel.memory ? mg_channel_unread(&connection->channel, &size) : NULL;
    if (size < sizeof *packet)
        return NULL;
    if (packet->payload_size > MG_PACKET_MAX_PAYLOAD || packet->piece_size > MG_PACKET_MAX_PAYLOAD) {
        connection->has_ended = true;
        return NULL;
    }
    return size >= packet_size(packet->payload_size) ? packet : NULL;
}

void mg_connection_consume(struct mg_connection *connection, const struct mg_packet *packet)
{
    mg_channel_consume(&connection->channel, packet_size(packet->payload_size));
}

void mg_fabric_forget(void)
{
    LIST_INIT(&connections);
}
