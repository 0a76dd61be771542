/* Follows a socket to its other end through the kernel's tables of connections. */
#include "monitor/sockets.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"

/* An IPv6 socket shows an IPv4 address after this. */
#define IPV4_MAPPED "0000000000000000FFFF0000"

#define SEVERAL_OWNERS (-1)

struct connection {
    char local[40], remote[40]; /* Address and port, in hexadecimal. */
    uint64_t inode;
};

/* A socket that a peer has open. */
struct owned {
    uint64_t inode;
    pid_t owner;
    const struct connection *connection; /* NULL unless it is in the table that was last read. */
};

struct mg_sockets {
    const struct mg_peers *peers;
    void *owned;                    /* A search tree, by inode. */
    ino_t network;                  /* The namespace whose table was last read. */
    struct connection *connections; /* Sorted by their ends, so that those of a port lie together. */
    size_t count, capacity;
};

/* 0 if the descriptor is no socket. */
static uint64_t inode_of(pid_t pid, const char *descriptor)
{
    MG_AUTO_FREE char *path = mg_text_format("/proc/%d/fd/%s", pid, descriptor);
    struct stat status;
    return stat(path, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

static bool read_connection(const char *line, struct connection *connection)
{
    char inode[24];
    if (sscanf(line, "%*s %39s %39s %*s %*s %*s %*s %*s %*s %23s", connection->local, connection->remote,
               inode) != 3)
        return false;
    connection->inode = strtoull(inode, NULL, 10);
    return connection->inode;
}

static const char *port_of(const char *end)
{
    return strchrnul(end, ':');
}

static int compare_ends(const char *a, const char *b)
{
    size_t skipped = strlen(IPV4_MAPPED);
    return strcmp(port_of(a), port_of(b))
               ?: strcmp(a + (mg_text_starts_with(a, IPV4_MAPPED) ? skipped : 0),
                         b + (mg_text_starts_with(b, IPV4_MAPPED) ? skipped : 0));
}

static int compare_connections(const void *left, const void *right)
{
    const struct connection *a = left, *b = right;
    return compare_ends(a->local, b->local) ?: compare_ends(a->remote, b->remote);
}

static int compare_inodes(const void *left, const void *right)
{
    const struct owned *a = left, *b = right;
    return (a->inode > b->inode) - (a->inode < b->inode);
}

static struct owned *find_owned(const struct mg_sockets *sockets, uint64_t inode)
{
    struct owned *const *found =
        (struct owned **)tfind(&(struct owned){.inode = inode}, &sockets->owned, compare_inodes);
    return found ? *found : NULL;
}

static void add_owner(struct mg_sockets *sockets, pid_t pid)
{
    MG_AUTO_FREE char *directory = mg_text_format("/proc/%d/fd", pid);
    MG_AUTO_WORDS struct mg_words descriptors = mg_path_list(directory);
    for (size_t i = 0; i < descriptors.count; i++) {
        uint64_t inode = inode_of(pid, descriptors.items[i]);
        struct owned *owned = find_owned(sockets, inode);
        if (owned) {
            owned->owner = owned->owner == pid ? pid : SEVERAL_OWNERS;
        } else if (inode) {
            owned = mg_alloc(sizeof *owned);
            *owned = (struct owned){inode, .owner = pid};
            if (!tsearch(owned, &sockets->owned, compare_inodes))
                free(owned);
        }
    }
}

static void link_connections(struct mg_sockets *sockets, bool are_valid)
{
    for (size_t i = 0; i < sockets->count; i++) {
        struct owned *owned = find_owned(sockets, sockets->connections[i].inode);
        if (owned)
            owned->connection = are_valid ? &sockets->connections[i] : NULL;
    }
}

/* All processes of a network namespace have the same tables. */
static void read_tables(struct mg_sockets *sockets, pid_t pid)
{
    MG_AUTO_FREE char *network = mg_text_format("/proc/%d/ns/net", pid);
    struct stat status;
    if (stat(network, &status) != 0 || status.st_ino == sockets->network)
        return;
    link_connections(sockets, false);
    sockets->network = status.st_ino;
    sockets->count = 0;
    static const char *const tables[] = {"tcp", "tcp6"};
    for (size_t i = 0; i < MG_COUNT(tables); i++) {
        MG_AUTO_FREE char *path = mg_text_format("/proc/%d/net/%s", pid, tables[i]);
        MG_AUTO_FREE char *table = mg_path_read(path, NULL);
        for (char *rest = table, *line; (line = strsep(&rest, "\n"));) {
            sockets->connections = mg_alloc_grow(sockets->connections, &sockets->capacity, sockets->count + 1,
                                                 sizeof *sockets->connections);
            sockets->count += read_connection(line, &sockets->connections[sockets->count]);
        }
    }
    if (sockets->count)
        qsort(sockets->connections, sockets->count, sizeof *sockets->connections, compare_connections);
    link_connections(sockets, true);
}

static bool is_listener(const struct connection *connection)
{
    return strcmp(port_of(connection->remote), ":0000") == 0;
}

static bool ends_in_other_peer(const struct mg_sockets *sockets, const struct connection *own, pid_t pid)
{
    struct connection reversed;
    memcpy(reversed.local, own->remote, sizeof reversed.local);
    memcpy(reversed.remote, own->local, sizeof reversed.remote);
    const struct connection *other =
        bsearch(&reversed, sockets->connections, sockets->count, sizeof reversed, compare_connections);
    const struct owned *owned = other ? find_owned(sockets, other->inode) : NULL;
    return owned && owned->owner != pid;
}

bool mg_sockets_leads_to_peers(struct mg_sockets *sockets, pid_t pid, int descriptor)
{
    const struct mg_peers *peers = sockets->peers;
    for (size_t i = sockets->owned ? peers->count : 0; i < peers->count; i++)
        if (peers->items[i]->is_process)
            add_owner(sockets, peers->items[i]->pid);
    read_tables(sockets, pid);
    MG_AUTO_FREE char *name = mg_text_format("%d", descriptor);
    const struct owned *owned = find_owned(sockets, inode_of(pid, name));
    const struct connection *own = owned ? owned->connection : NULL;
    if (!own || !is_listener(own))
        return own && ends_in_other_peer(sockets, own, pid);

    const char *port = port_of(own->local);
    const struct connection *each = own, *end = sockets->connections + sockets->count;
    while (each > sockets->connections && strcmp(port_of(each[-1].local), port) == 0)
        each--;
    bool has_client = false;
    for (; each < end && strcmp(port_of(each->local), port) == 0; each++) {
        if (!is_listener(each) && !ends_in_other_peer(sockets, each, pid))
            return false;
        has_client |= !is_listener(each);
    }
    return has_client;
}

struct mg_sockets *mg_sockets_create(const struct mg_peers *peers)
{
    struct mg_sockets *sockets = mg_alloc(sizeof *sockets);
    sockets->peers = peers;
    return sockets;
}

void mg_sockets_destroy(struct mg_sockets *sockets)
{
    tdestroy(sockets->owned, free);
    free(sockets->connections);
    free(sockets);
}
