/* Rings with one producer and one consumer each. */
#include "nic/channel.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/macros.h"
#include "node/protocol.h"

/* Counts of bytes since the start. */
struct mg_channel_side {
    _Alignas(64) _Atomic uint64_t produced;
    _Alignas(64) _Atomic uint64_t consumed;
    _Alignas(64) atomic_bool is_asleep;
};

/* The file is a page for the two sides, and the rings. Each ring is mapped twice in a row, so nothing wraps.
 */
#define RING ((size_t)MG_CHANNEL_RING_SIZE)
#define HEADER ((size_t)4096)
#define FILE_SIZE (HEADER + 2 * RING)
#define MAPPED_SIZE (HEADER + 4 * RING)

static bool map(struct mg_channel *channel, int file, size_t side)
{
    char *memory = mmap(NULL, MAPPED_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory == MAP_FAILED)
        return false;
    char *rings = memory + HEADER;
    for (size_t copy = 1; copy < 4; copy++) {
        if (mmap(rings + copy * RING, RING, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file,
                 (off_t)(HEADER + copy / 2 * RING)) == MAP_FAILED) {
            munmap(memory, MAPPED_SIZE);
            return false;
        }
    }
    madvise(memory, MAPPED_SIZE, MADV_DONTFORK);
    struct mg_channel_side *sides = (struct mg_channel_side *)memory;
    *channel = (struct mg_channel){memory, &sides[side], &sides[!side], rings + side * 2 * RING,
                                   rings + !side * 2 * RING};
    return true;
}

bool mg_channel_offer(struct mg_channel *channel, int socket, struct mg_fabric_address to)
{
    int file = memfd_create("morgana-nic", MFD_CLOEXEC);
    if (file < 0)
        return false;
    bool is_offered = ftruncate(file, FILE_SIZE) == 0 && map(channel, file, 0) &&
                      mg_protocol_send(socket, &to, sizeof to, file, 0);
    close(file);
    return is_offered;
}

bool mg_channel_accept(struct mg_channel *channel, int socket, struct mg_fabric_address *to)
{
    struct ucred peer;
    int file = -1;
    bool is_accepted = getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
                       peer.uid == geteuid() && mg_protocol_receive(socket, to, sizeof *to, &file) &&
                       lseek(file, 0, SEEK_END) == FILE_SIZE && map(channel, file, 1);
    if (file >= 0)
        close(file);
    return is_accepted;
}

void mg_channel_close(struct mg_channel *channel)
{
    if (channel->memory)
        munmap(channel->memory, MAPPED_SIZE);
    channel->memory = NULL;
}

void *mg_channel_room(const struct mg_channel *channel, size_t *size)
{
    uint64_t produced = channel->ours->produced;
    *size = RING - mg_min(produced - channel->theirs->consumed, RING);
    return channel->out + produced % RING;
}

const void *mg_channel_unread(const struct mg_channel *channel, size_t *size)
{
    uint64_t consumed = channel->ours->consumed;
    *size = mg_min(channel->theirs->produced - consumed, RING);
    return channel->in + consumed % RING;
}

void mg_channel_produce(struct mg_channel *channel, size_t size)
{
    channel->ours->produced += size;
    channel->has_moved = true;
}

void mg_channel_consume(struct mg_channel *channel, size_t size)
{
    channel->ours->consumed += size;
    channel->has_moved = true;
}

void mg_channel_wake(struct mg_channel *channel, int socket)
{
    if (channel->has_moved && channel->theirs->is_asleep &&
        atomic_exchange(&channel->theirs->is_asleep, false))
        send(socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    channel->has_moved = false;
}

void mg_channel_set_asleep(const struct mg_channel *channel, bool is_asleep)
{
    if (channel->ours->is_asleep != is_asleep)
        channel->ours->is_asleep = is_asleep;
}

bool mg_channel_take_wakeup(int socket)
{
    char byte;
    return TEMP_FAILURE_RETRY(read(socket, &byte, 1)) > 0;
}
