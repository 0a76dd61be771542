/* Carries the output of ranks to morgana's own streams and to a record. */
#include "launch/relay.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"

#define READ_SIZE 65536
#define LONGEST_LINE (1 << 20) /* A longer one is broken, so that memory stays bounded. */

struct bytes {
    char *data;
    size_t length, capacity;
};

struct sink {
    int descriptor;
    struct bytes queue;
    size_t sent;
    bool broken, muted;
};

struct source {
    int descriptor; /* -1 once it has ended. */
    int copy;
    struct sink *sink;
    char *prefix;
    struct bytes line;
};

struct mg_relay {
    struct sink sinks[2];
    struct source *sources;
    size_t count, capacity;
    struct mg_error loss; /* Empty unless output could not be written. */
};

static void append(struct bytes *bytes, const char *data, size_t length)
{
    bytes->data = mg_alloc_grow(bytes->data, &bytes->capacity, bytes->length + length + 1, 1);
    memcpy(bytes->data + bytes->length, data, length);
    bytes->length += length;
}

struct mg_relay *mg_relay_create(void)
{
    struct mg_relay *relay = mg_alloc(sizeof *relay);
    relay->sinks[0].descriptor = STDOUT_FILENO;
    relay->sinks[1].descriptor = STDERR_FILENO;
    return relay;
}

void mg_relay_add(struct mg_relay *relay, int source, int destination, const char *prefix, int copy)
{
    fcntl(source, F_SETFL, O_NONBLOCK);
    relay->sources =
        mg_alloc_grow(relay->sources, &relay->capacity, relay->count + 1, sizeof *relay->sources);
    relay->sources[relay->count++] = (struct source){
        .descriptor = source,
        .copy = copy,
        .sink = &relay->sinks[destination == STDERR_FILENO],
        .prefix = prefix ? mg_text_format("%s", prefix) : NULL,
    };
}

/* One sink is emptied before the other starts, because both may be the same pipe. */
static int busy_sink(const struct mg_relay *relay)
{
    for (size_t i = 0; i < MG_COUNT(relay->sinks); i++)
        if (relay->sinks[i].queue.length)
            return (int)i;
    return -1;
}

size_t mg_relay_watch(const struct mg_relay *relay, struct pollfd *slots)
{
    int busy = busy_sink(relay);
    if (busy >= 0) {
        slots[0] = (struct pollfd){.fd = relay->sinks[busy].descriptor, .events = POLLOUT};
        return 1;
    }
    for (size_t i = 0; i < relay->count; i++)
        slots[i] = (struct pollfd){.fd = relay->sources[i].descriptor, .events = POLLIN};
    return relay->count;
}

static void end_line(struct source *source)
{
    append(&source->sink->queue, source->prefix, strlen(source->prefix));
    append(&source->sink->queue, source->line.data, source->line.length);
    append(&source->sink->queue, "\n", 1);
    source->line.length = 0;
}

static void take(struct source *source, const char *data, size_t length)
{
    if (!source->prefix) {
        append(&source->sink->queue, data, length);
        return;
    }
    for (const char *end = data + length; data < end;) {
        const char *newline = memchr(data, '\n', (size_t)(end - data));
        append(&source->line, data, (size_t)((newline ? newline : end) - data));
        if (newline || source->line.length >= LONGEST_LINE)
            end_line(source);
        data = newline ? newline + 1 : end;
    }
}

/* Says so at once, since the run goes on. */
static void lose(struct mg_relay *relay, const char *what)
{
    mg_error_set(&relay->loss, "cannot write %s: %m", what);
    mg_log("%s", relay->loss.text);
}

static void keep_copy(struct mg_relay *relay, struct source *source, const char *data, size_t length)
{
    while (source->copy >= 0 && length) {
        ssize_t written = write(source->copy, data, length);
        if (written < 0) {
            lose(relay, "a rank's output into the record");
            close(source->copy);
            source->copy = -1;
            return;
        }
        data += written;
        length -= (size_t)written;
    }
}

static void read_source(struct mg_relay *relay, struct source *source, bool ending)
{
    char data[READ_SIZE];
    ssize_t length = read(source->descriptor, data, sizeof data);
    if (length > 0) {
        keep_copy(relay, source, data, (size_t)length);
        take(source, data, (size_t)length);
    }
    /* Closing passes a broken pipe on to the rank, as in `morgana run ... | head`. */
    if (source->sink->broken || length == 0 || (length < 0 && ending)) {
        if (source->line.length)
            end_line(source);
        close(source->descriptor);
        if (source->copy >= 0)
            close(source->copy);
        source->descriptor = -1;
    }
}

/* A pipe that polls as writable takes PIPE_BUF bytes without blocking, and keeps them together. */
static bool drain(struct mg_relay *relay, struct sink *sink)
{
    while (!sink->muted && !sink->broken && sink->sent < sink->queue.length) {
        if (poll(&(struct pollfd){.fd = sink->descriptor, .events = POLLOUT}, 1, 0) <= 0)
            return false;
        const char *data = sink->queue.data + sink->sent;
        size_t length = mg_min(sink->queue.length - sink->sent, PIPE_BUF);
        const char *newline = memrchr(data, '\n', length);
        ssize_t written = write(sink->descriptor, data, newline ? (size_t)(newline + 1 - data) : length);
        if (written >= 0) {
            sink->sent += (size_t)written;
        } else if (errno == EAGAIN) {
            return false;
        } else if (errno != EINTR) {
            if (errno != EPIPE)
                lose(relay, "the ranks' output");
            sink->broken = true;
        }
    }
    sink->queue.length = sink->sent = 0;
    return true;
}

static bool drain_all(struct mg_relay *relay)
{
    return drain(relay, &relay->sinks[0]) && drain(relay, &relay->sinks[1]);
}

void mg_relay_pump(struct mg_relay *relay, bool ending)
{
    if (!drain_all(relay))
        return;
    for (size_t i = 0; i < relay->count; i++)
        if (relay->sources[i].descriptor >= 0)
            read_source(relay, &relay->sources[i], ending);
    drain_all(relay);
}

void mg_relay_say(struct mg_relay *relay, const char *text)
{
    mg_relay_pump(relay, false);
    MG_AUTO_FREE char *message = mg_text_format("morgana: %s\n", text);
    /* It quotes names from the program, which must not steer a terminal. */
    for (char *character = message; *character; character++)
        if (iscntrl((unsigned char)*character) && *character != '\n')
            *character = ' ';
    append(&relay->sinks[1].queue, message, strlen(message));
    drain_all(relay);
}

void mg_relay_mute(struct mg_relay *relay)
{
    relay->sinks[0].muted = relay->sinks[1].muted = true;
    drain_all(relay);
}

void mg_relay_mute_stalled(struct mg_relay *relay)
{
    int busy = busy_sink(relay);
    if (busy >= 0)
        relay->sinks[busy].muted = true;
    drain_all(relay);
}

bool mg_relay_is_done(const struct mg_relay *relay)
{
    for (size_t i = 0; i < relay->count; i++)
        if (relay->sources[i].descriptor >= 0)
            return false;
    return busy_sink(relay) < 0;
}

const char *mg_relay_loss(const struct mg_relay *relay)
{
    return *relay->loss.text ? relay->loss.text : NULL;
}

bool mg_relay_is_stalled(const struct mg_relay *relay)
{
    return busy_sink(relay) >= 0;
}
