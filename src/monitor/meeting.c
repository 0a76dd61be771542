/* Listens or calls, and hands each connection over through a pipe. */
#include "monitor/meeting.h"

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/socket.h"
#include "base/text.h"
#include "base/thread.h"
#include "gateway/handshake.h"
#include "monitor/frames.h"

#define SOCKET_NAME "leader"

enum {
    MOST_HANDSHAKES = 256, /* At once. Strangers get no more threads than this. */
    FIRST_RETRY_US = 10000,
    LAST_RETRY_US = 250000,
};

struct mg_meeting {
    struct mg_task_place place;
    char *directory;
    int pipe[2];
    int local_listener, network_listener;
    bool has_started, has_key;
    atomic_bool may_use_network;
    struct mg_key key;
    sem_t handshakes;
    pthread_mutex_t lock;
    struct mg_error obstacle;
};

struct caller {
    struct mg_meeting *meeting;
    int socket;
};

/* Not the NICs' key, so that neither answers for the other. */
static bool make_key(struct mg_meeting *self, struct mg_error *error)
{
    MG_AUTO_FREE char *name = mg_text_format("the monitor of %s", self->place.job);
    return self->has_key = self->has_key || mg_key_for_job(name, &self->key, error);
}

static void remove_socket(const struct mg_meeting *self)
{
    MG_AUTO_FREE char *path = mg_text_format("%s/" SOCKET_NAME, self->directory);
    unlink(path);
}

struct mg_meeting *mg_meeting_create(const struct mg_task_place *place, const char *run_directory)
{
    struct mg_meeting *self = mg_alloc(sizeof *self);
    *self = (struct mg_meeting){*place, mg_text_format("%s", run_directory), .local_listener = -1,
                                .network_listener = -1, .lock = PTHREAD_MUTEX_INITIALIZER};
    self->place.job = mg_text_format("%s", place->job);
    self->place.head = mg_text_format("%s", place->head);
    sem_init(&self->handshakes, 0, MOST_HANDSHAKES);
    if (pipe2(self->pipe, O_CLOEXEC) != 0 || fcntl(self->pipe[0], F_SETFL, O_NONBLOCK) != 0)
        mg_log_fatal("the monitor cannot make a pipe: %m");
    if (place->number != 0)
        return self;
    remove_socket(self);
    if ((self->local_listener = mg_socket_open(run_directory, SOCKET_NAME, true)) < 0)
        mg_error_set(&self->obstacle, "cannot listen in %s: %m", run_directory);
    if (place->spans_hosts && make_key(self, &self->obstacle) &&
        (self->network_listener = mg_handshake_listen(place->port)) < 0)
        mg_error_set(&self->obstacle, "cannot listen on port %u: %m", place->port);
    return self;
}

static void start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    if ((errno = mg_thread_start(&thread, run, argument)))
        mg_log_fatal("the monitor cannot start a thread: %m");
    pthread_detach(thread);
}

static void hand_over(const struct mg_meeting *self, int socket)
{
    if (write(self->pipe[1], &socket, sizeof socket) != sizeof socket)
        close(socket);
}

static int accept_next(int listener)
{
    int socket;
    while ((socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) < 0)
        usleep(FIRST_RETRY_US);
    return socket;
}

static void *accept_neighbours(void *meeting)
{
    const struct mg_meeting *self = meeting;
    for (;;)
        hand_over(self, accept_next(self->local_listener));
    return NULL;
}

static void *challenge(void *argument)
{
    MG_AUTO_FREE struct caller *caller = argument;
    if (mg_handshake_answer(&caller->meeting->key, caller->socket, &(struct mg_greeting){0}))
        hand_over(caller->meeting, caller->socket);
    else
        close(caller->socket);
    sem_post(&caller->meeting->handshakes);
    return NULL;
}

static void *accept_hosts(void *meeting)
{
    struct mg_meeting *self = meeting;
    for (;;) {
        sem_wait(&self->handshakes);
        struct caller *caller = mg_alloc(sizeof *caller);
        *caller = (struct caller){self, accept_next(self->network_listener)};
        start_thread(challenge, caller);
    }
    return NULL;
}

/* The leader of an earlier `morgana run` in the same step hangs up on a task that it has already had. */
static bool is_welcomed(const struct mg_meeting *self, int socket)
{
    struct mg_frames hello = {0};
    mg_frames_add(&hello, MG_TASK_HELLO,
                  &(struct mg_task_hello){MG_TASK_VERSION, self->place.number, self->place.count},
                  sizeof(struct mg_task_hello));
    bool is_open = mg_frames_send(&hello, socket, 0) && !hello.size;
    mg_frames_clear(&hello);
    ssize_t length = 0;
    while (is_open && (length = recv(socket, &(char){0}, 1, MSG_PEEK)) < 0)
        is_open = errno == EAGAIN || errno == EINTR;
    return length > 0;
}

static int call_once(struct mg_meeting *self, struct mg_error *error)
{
    int socket = mg_socket_open(self->directory, SOCKET_NAME, false);
    struct sockaddr_in head;
    if (socket < 0 && self->place.spans_hosts && self->may_use_network && make_key(self, error) &&
        mg_handshake_resolve(self->place.head, self->place.port, &head, error))
        socket = mg_handshake_call(&self->key, head, (struct mg_greeting){0}, error);
    if (socket < 0 || is_welcomed(self, socket))
        return socket;
    mg_error_set(error, "it has turned this task away, and may be of another version of morgana");
    close(socket);
    return -1;
}

/* The leader may start later than this task. */
static void *call_leader(void *meeting)
{
    struct mg_meeting *self = meeting;
    for (unsigned pause = FIRST_RETRY_US;; pause = mg_min(2 * pause, LAST_RETRY_US)) {
        struct mg_error error = {""};
        int socket = call_once(self, &error);
        if (socket >= 0) {
            hand_over(self, socket);
            return NULL;
        }
        /* A leader that has ended refuses all calls, which must not hide why it refused them before. */
        bool is_news = errno != ECONNREFUSED;
        pthread_mutex_lock(&self->lock);
        if (*error.text && (is_news || !*self->obstacle.text))
            self->obstacle = error;
        pthread_mutex_unlock(&self->lock);
        usleep(pause);
    }
}

void mg_meeting_start(struct mg_meeting *self, bool may_use_network)
{
    self->may_use_network |= may_use_network;
    if (self->has_started)
        return;
    self->has_started = true;
    if (self->place.number != 0)
        start_thread(call_leader, self);
    if (self->local_listener >= 0)
        start_thread(accept_neighbours, self);
    if (self->network_listener >= 0)
        start_thread(accept_hosts, self);
}

int mg_meeting_descriptor(const struct mg_meeting *meeting)
{
    return meeting->pipe[0];
}

int mg_meeting_take(const struct mg_meeting *meeting)
{
    int socket;
    return read(meeting->pipe[0], &socket, sizeof socket) == sizeof socket ? socket : -1;
}

struct mg_error mg_meeting_obstacle(struct mg_meeting *self)
{
    pthread_mutex_lock(&self->lock);
    struct mg_error obstacle = self->obstacle;
    pthread_mutex_unlock(&self->lock);
    return obstacle;
}

void mg_meeting_end(const struct mg_meeting *meeting)
{
    remove_socket(meeting);
}
