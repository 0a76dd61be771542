/* Follows a socket to its other end through the kernel's tables of connections. */
#include "monitor/sockets.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"

/* An IPv6 socket shows an IPv4 address after this. */
#define IPV4_MAPPED "0000000000000000FFFF0000"

struct connection {
    char local[40], remote[40]; /* Address and port, in hexadecimal. */
    uint64_t inode;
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

static bool is_same_end(const char *a, const char *b)
{
    size_t skipped = strlen(IPV4_MAPPED);
    return strcmp(a + (mg_text_starts_with(a, IPV4_MAPPED) ? skipped : 0),
                  b + (mg_text_starts_with(b, IPV4_MAPPED) ? skipped : 0)) == 0;
}

static struct connection *list_connections(pid_t pid, size_t *count)
{
    static const char *const tables[] = {"tcp", "tcp6"};
    struct connection *connections = NULL;
    size_t capacity = 0;
    for (size_t i = 0; i < MG_COUNT(tables); i++) {
        MG_AUTO_FREE char *path = mg_text_format("/proc/%d/net/%s", pid, tables[i]);
        MG_AUTO_FREE char *table = mg_path_read(path, NULL);
        for (char *rest = table, *line; (line = strsep(&rest, "\n"));) {
            connections = mg_alloc_grow(connections, &capacity, *count + 1, sizeof *connections);
            *count += read_connection(line, &connections[*count]);
        }
    }
    return connections;
}

static const char *port_of(const char *end)
{
    return strchrnul(end, ':');
}

static bool is_listener(const struct connection *connection)
{
    return strcmp(port_of(connection->remote), ":0000") == 0;
}

static uint64_t find_other_end(const struct connection *connections, size_t count,
                               const struct connection *own)
{
    for (size_t i = 0; i < count; i++)
        if (is_same_end(connections[i].local, own->remote) && is_same_end(connections[i].remote, own->local))
            return connections[i].inode;
    return 0;
}

uint64_t *mg_sockets_list_other_ends(pid_t pid, int descriptor, size_t *end_count)
{
    MG_AUTO_FREE char *name = mg_text_format("%d", descriptor);
    uint64_t inode = inode_of(pid, name);
    size_t count = 0;
    MG_AUTO_FREE struct connection *connections = inode ? list_connections(pid, &count) : NULL;
    const struct connection *own = NULL;
    for (size_t i = 0; i < count; i++)
        if (connections[i].inode == inode)
            own = &connections[i];

    uint64_t *ends = mg_alloc((count + 1) * sizeof *ends);
    *end_count = 0;
    for (const struct connection *each = connections; own && each < connections + count; each++) {
        bool was_accepted = is_listener(own) && strcmp(port_of(each->local), port_of(own->local)) == 0;
        if (!is_listener(each) && (each == own || was_accepted))
            ends[(*end_count)++] = find_other_end(connections, count, each);
    }
    return ends;
}

bool mg_sockets_is_open_in(pid_t pid, uint64_t inode)
{
    MG_AUTO_FREE char *directory = mg_text_format("/proc/%d/fd", pid);
    MG_AUTO_WORDS struct mg_words descriptors = mg_path_list(directory);
    for (size_t i = 0; i < descriptors.count; i++)
        if (inode_of(pid, descriptors.items[i]) == inode)
            return true;
    return false;
}
