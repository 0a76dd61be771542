/* Keeps the connection to the leader, and what is still to be sent on it. */
#include "monitor/follower.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "monitor/frames.h"
#include "monitor/meeting.h"
#include "json/json.h"

enum {
    /* With more than this unsent, the follower waits for the leader, and so its ranks wait too. */
    LONG_BACKLOG = 4 << 20,
    LONGEST_BACKLOG = 64 << 20,
    PATIENCE_SECONDS = 2,
};

struct mg_follower {
    struct mg_meeting *meeting;
    struct mg_collectives *collectives;
    int events, socket;
    struct mg_frames in, out;
    struct mg_orders orders;
    bool has_met, has_ended, awaits_room;
    bool has_calls, has_lost_calls; /* Of --check collectives, with other ranks. */
};

struct mg_follower *mg_follower_create(const struct mg_task_place *place, const char *run_directory,
                                       int events, struct mg_collectives *collectives)
{
    struct mg_follower *self = mg_alloc(sizeof *self);
    *self = (struct mg_follower){mg_meeting_create(place, run_directory), collectives, events, .socket = -1};
    epoll_ctl(events, EPOLL_CTL_ADD, mg_meeting_descriptor(self->meeting),
              &(struct epoll_event){.events = EPOLLIN});
    return self;
}

static void leave(struct mg_follower *self)
{
    if (self->socket >= 0) {
        epoll_ctl(self->events, EPOLL_CTL_DEL, self->socket, NULL);
        close(self->socket);
    }
    self->socket = -1;
    self->has_ended = true;
    mg_frames_clear(&self->in);
    mg_frames_clear(&self->out);
}

static void take_socket(struct mg_follower *self)
{
    int socket = self->has_met ? -1 : mg_meeting_take(self->meeting);
    if (socket < 0)
        return;
    self->socket = socket;
    self->has_met = true;
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = PATIENCE_SECONDS},
               sizeof(struct timeval));
    epoll_ctl(self->events, EPOLL_CTL_ADD, socket, &(struct epoll_event){.events = EPOLLIN});
    if (self->has_ended)
        leave(self);
}

/* The connection's end is left to be read, since the leader's last words come before it. */
static void flush(struct mg_follower *self, bool waits)
{
    if (self->socket < 0)
        return;
    mg_frames_send(&self->out, self->socket, waits || self->out.size > LONG_BACKLOG ? 0 : MSG_DONTWAIT);
    if (self->awaits_room != (self->out.size > 0)) {
        self->awaits_room = self->out.size > 0;
        epoll_ctl(self->events, EPOLL_CTL_MOD, self->socket,
                  &(struct epoll_event){.events = EPOLLIN | (self->awaits_room ? EPOLLOUT : 0)});
    }
}

static bool receive(void *context, uint32_t kind, const void *payload, size_t size)
{
    struct mg_follower *self = context;
    const struct mg_task_number *number = payload;
    if (kind == MG_TASK_NUMBER && size == sizeof *number) {
        mg_collectives_renumber(self->collectives, &number->call, number->number);
    } else if (kind == MG_TASK_ASK_SURVEY && size == sizeof self->orders.request) {
        memcpy(&self->orders.request, payload, size);
        self->orders.wants_survey = true;
    } else if (kind == MG_TASK_ASK_SNAPSHOT) {
        self->orders.wants_snapshot = true;
    } else if (kind == MG_TASK_GIVE_UP && size == sizeof self->orders.hung_seconds) {
        memcpy(&self->orders.hung_seconds, payload, size);
    } else {
        return kind == MG_TASK_WELCOME;
    }
    return true;
}

struct mg_orders mg_follower_pump(struct mg_follower *self, bool may_use_network)
{
    mg_meeting_start(self->meeting, may_use_network);
    take_socket(self);
    flush(self, false);
    self->orders = (struct mg_orders){0};
    if (self->socket >= 0 && !mg_frames_receive(&self->in, self->socket, receive, self))
        leave(self);
    return self->orders;
}

bool mg_follower_has_leader(const struct mg_follower *follower)
{
    return follower->socket >= 0;
}

void mg_follower_relay(struct mg_follower *self, pid_t pid, const struct mg_link_message *message)
{
    if (!mg_task_is_relayed(message->header.kind))
        return;
    self->has_calls |= message->header.kind == MG_LINK_CALL && message->call.call.size > 1;
    if (self->out.size > LONGEST_BACKLOG) {
        self->has_lost_calls = true;
        leave(self);
    }
    struct mg_task_call call;
    memset(&call, 0, sizeof call); /* Its padding leaves the host. */
    call.pid = pid;
    call.header = message->header;
    call.payload = message->joining;
    if (!self->has_ended)
        mg_frames_add(&self->out, MG_TASK_CALL, &call, sizeof call);
}

static void answer(struct mg_follower *self, enum mg_task_frame kind, const void *payload, size_t size)
{
    if (self->socket >= 0)
        mg_frames_add(&self->out, kind, payload, size);
    flush(self, false);
}

void mg_follower_send_survey(struct mg_follower *follower, const struct mg_survey *survey)
{
    answer(follower, MG_TASK_SURVEY, survey, sizeof *survey);
}

void mg_follower_send_snapshot(struct mg_follower *follower, const json_t *views)
{
    MG_AUTO_FREE char *text = json_dumps(views, JSON_COMPACT | MG_JSON_DIGITS);
    answer(follower, MG_TASK_SNAPSHOT, text, text ? strlen(text) : 0);
}

/* Closing a socket with unread bytes would throw away those that are still on their way. */
static void wait_for_hangup(struct mg_follower *self)
{
    shutdown(self->socket, SHUT_WR);
    while (poll(&(struct pollfd){self->socket, POLLIN, 0}, 1, PATIENCE_SECONDS * 1000) > 0 &&
           mg_frames_receive(&self->in, self->socket, receive, self))
        continue;
}

char *mg_follower_end(struct mg_follower *self)
{
    if (self->has_calls && !self->has_met)
        poll(&(struct pollfd){mg_meeting_descriptor(self->meeting), POLLIN, 0}, 1, PATIENCE_SECONDS * 1000);
    take_socket(self);
    flush(self, true);
    if (self->socket >= 0)
        wait_for_hangup(self);
    leave(self);
    if (!self->has_calls || (self->has_met && !self->has_lost_calls))
        return NULL;
    struct mg_error obstacle = mg_meeting_obstacle(self->meeting);
    return mg_text_format("this task's collectives were not checked, for want of the monitor in task 0: %s",
                          self->has_met    ? "it fell behind"
                          : *obstacle.text ? obstacle.text
                                           : "it is not running");
}
