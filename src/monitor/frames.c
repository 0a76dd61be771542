/* Puts a kind and a size before each payload. */
#include "monitor/frames.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/macros.h"

enum {
    /* A Unix socket of packets carries a stream if each read has room for the longest write. */
    PIECE_BYTES = 32 << 10,
    PIECES_IN_A_TURN = 64,
    LONGEST_PAYLOAD = 256 << 20,
};

struct header {
    uint32_t kind, size;
};

static size_t frame_size(size_t payload_size)
{
    return sizeof(struct header) + mg_round_up(payload_size, sizeof(uint64_t));
}

static char *make_room(struct mg_frames *frames, size_t size)
{
    frames->bytes = mg_alloc_grow(frames->bytes, &frames->capacity, frames->size + size, 1);
    return frames->bytes + frames->size;
}

static void remove_front(struct mg_frames *frames, size_t size)
{
    if (size)
        memmove(frames->bytes, frames->bytes + size, frames->size -= size);
}

void mg_frames_add(struct mg_frames *frames, uint32_t kind, const void *payload, size_t size)
{
    char *frame = memset(make_room(frames, frame_size(size)), 0, frame_size(size));
    memcpy(frame, &(struct header){kind, (uint32_t)size}, sizeof(struct header));
    if (size)
        memcpy(frame + sizeof(struct header), payload, size);
    frames->size += frame_size(size);
}

bool mg_frames_send(struct mg_frames *frames, int socket, int flags)
{
    size_t done = 0;
    ssize_t sent = 0;
    while (done < frames->size && (sent = TEMP_FAILURE_RETRY(send(socket, frames->bytes + done,
                                                                  mg_min(frames->size - done, PIECE_BYTES),
                                                                  flags | MSG_NOSIGNAL))) > 0)
        done += (size_t)sent;
    remove_front(frames, done);
    return sent >= 0 || errno == EAGAIN;
}

static bool pass_on_whole_frames(struct mg_frames *frames, mg_frame_receiver *receiver, void *context)
{
    size_t done = 0;
    for (struct header header; frames->size - done >= sizeof header; done += frame_size(header.size)) {
        memcpy(&header, frames->bytes + done, sizeof header);
        if (header.size > LONGEST_PAYLOAD)
            return false;
        if (frames->size - done < frame_size(header.size))
            break;
        if (!receiver(context, header.kind, frames->bytes + done + sizeof header, header.size))
            return false;
    }
    remove_front(frames, done);
    return true;
}

bool mg_frames_receive(struct mg_frames *frames, int socket, mg_frame_receiver *receiver, void *context)
{
    for (unsigned i = 0; i < PIECES_IN_A_TURN; i++) {
        ssize_t length = recv(socket, make_room(frames, PIECE_BYTES), PIECE_BYTES, MSG_DONTWAIT);
        if (length < 0 &&
            errno == ECONNRESET) /* It left something unread. What it sent may still be there. */
            continue;
        if (length <= 0)
            return length < 0 && errno == EAGAIN;
        frames->size += (size_t)length;
        if (!pass_on_whole_frames(frames, receiver, context))
            return false;
    }
    return true;
}

void mg_frames_clear(struct mg_frames *frames)
{
    free(frames->bytes);
    *frames = (struct mg_frames){0};
}
