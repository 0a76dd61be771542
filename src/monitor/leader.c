/* Keeps a connection to each of the job's other tasks. */
#include "monitor/leader.h"

#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "monitor/frames.h"
#include "monitor/meeting.h"
#include "monitor/progress.h"
#include "monitor/ranks.h"
#include "monitor/views.h"

#define FIRST_FOREIGN_PID (1 << 22) /* Above all of Linux's. */

struct connection {
    struct mg_leader *leader;
    int socket;
    struct task *task; /* NULL until its HELLO. */
    struct mg_frames in, out;
};

struct task {
    struct connection *connection; /* NULL before it has come, and after it has ended. */
    bool has_come, is_partner, owes_survey, owes_snapshot;
    struct mg_survey survey;
    json_t *views;
    struct process {
        pid_t own, foreign;
    } * processes;
    size_t process_count, process_capacity;
};

struct mg_leader {
    struct mg_meeting *meeting;
    int events;
    mg_leader_receiver *receiver;
    void *context;
    pid_t next_pid;
    uint32_t met, connected, partners, owed_snapshots;
    uint32_t task_count;
    struct task tasks[]; /* The first is the leader's own, and is not used. */
};

static void watch(int events, int descriptor, void *owner)
{
    if (epoll_ctl(events, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){EPOLLIN, {.ptr = owner}}) != 0)
        mg_log_fatal("the monitor cannot watch a descriptor: %m");
}

struct mg_leader *mg_leader_create(const struct mg_task_place *place, const char *run_directory, int events,
                                   mg_leader_receiver *receiver, void *context)
{
    struct mg_leader *self = mg_alloc(sizeof *self + place->count * sizeof *self->tasks);
    *self = (struct mg_leader){mg_meeting_create(place, run_directory),
                               epoll_create1(EPOLL_CLOEXEC),
                               receiver,
                               context,
                               FIRST_FOREIGN_PID,
                               .task_count = place->count};
    watch(self->events, mg_meeting_descriptor(self->meeting), NULL);
    watch(events, self->events, NULL);
    return self;
}

/* What the socket does not take goes with the next frame. A connection's end shows when it is read. */
static void tell(struct connection *connection, enum mg_task_frame kind, const void *payload, size_t size)
{
    mg_frames_add(&connection->out, kind, payload, size);
    mg_frames_send(&connection->out, connection->socket, MSG_DONTWAIT);
}

static void set_flag(bool *flag, uint32_t *count, bool value)
{
    *count += (uint32_t)(value - *flag);
    *flag = value;
}

static void hang_up(struct connection *connection)
{
    struct mg_leader *self = connection->leader;
    struct task *task = connection->task;
    if (task) {
        set_flag(&task->is_partner, &self->partners, false);
        set_flag(&task->owes_snapshot, &self->owed_snapshots, false);
        task->connection = NULL;
        task->owes_survey = false;
        task->survey = (struct mg_survey){.arrivals = task->survey.arrivals};
        self->connected--;
    }
    epoll_ctl(self->events, EPOLL_CTL_DEL, connection->socket, NULL);
    close(connection->socket);
    mg_frames_clear(&connection->in);
    mg_frames_clear(&connection->out);
    free(connection);
}

static bool welcome(struct connection *connection, const struct mg_task_hello *hello)
{
    struct mg_leader *self = connection->leader;
    if (hello->version != MG_TASK_VERSION || hello->count != self->task_count || !hello->number ||
        hello->number >= hello->count || self->tasks[hello->number].has_come)
        return false;
    connection->task = &self->tasks[hello->number];
    *connection->task = (struct task){connection, .has_come = true, .survey.is_unanswered = true};
    self->met++;
    self->connected++;
    tell(connection, MG_TASK_WELCOME, NULL, 0);
    return true;
}

static pid_t foreign_pid(struct mg_leader *self, struct task *task, pid_t own)
{
    for (size_t i = task->process_count; i-- > 0;)
        if (task->processes[i].own == own)
            return task->processes[i].foreign;
    task->processes = mg_alloc_grow(task->processes, &task->process_capacity, task->process_count + 1,
                                    sizeof *task->processes);
    task->processes[task->process_count++] = (struct process){own, self->next_pid};
    return self->next_pid++;
}

static bool take_call(struct connection *connection, const struct mg_task_call *call)
{
    struct mg_leader *self = connection->leader;
    if (!mg_task_is_relayed(call->header.kind) ||
        (mg_task_has_call(call->header.kind) && call->payload.call.call.operation >= MG_CALL_OPERATIONS))
        return false;
    static struct mg_link_message message; /* It is large, and this fills only its start. */
    message.header = call->header;
    message.header.time_ns = mg_clock_ns(); /* Hosts share no clock. */
    message.joining = call->payload;
    struct mg_code_place *caller = &message.call.caller;
    caller->pid = 0;
    caller->image[sizeof caller->image - 1] = caller->python.file[sizeof caller->python.file - 1] =
        caller->python.function[sizeof caller->python.function - 1] = '\0';
    struct mg_task_number answer = {
        message.call.call,
        self->receiver(self->context, foreign_pid(self, connection->task, call->pid), &message)};
    if (answer.number)
        tell(connection, MG_TASK_NUMBER, &answer, sizeof answer);
    if (answer.number && answer.call.size > 1)
        set_flag(&connection->task->is_partner, &self->partners, true);
    return true;
}

static bool receive(void *context, uint32_t kind, const void *payload, size_t size)
{
    struct connection *connection = context;
    struct task *task = connection->task;
    if (!task)
        return kind == MG_TASK_HELLO && size == sizeof(struct mg_task_hello) && welcome(connection, payload);
    if (kind == MG_TASK_CALL)
        return size == sizeof(struct mg_task_call) && take_call(connection, payload);
    if (kind == MG_TASK_SURVEY && size == sizeof task->survey) {
        memcpy(&task->survey, payload, size);
        task->owes_survey = false;
        return true;
    }
    if (kind != MG_TASK_SNAPSHOT)
        return false;
    json_decref(task->views);
    task->views = json_loadb(payload, size, 0, NULL);
    set_flag(&task->owes_snapshot, &connection->leader->owed_snapshots, false);
    return true;
}

bool mg_leader_pump(struct mg_leader *self)
{
    mg_meeting_start(self->meeting, true);
    struct epoll_event events[64];
    int count = epoll_wait(self->events, events, MG_COUNT(events), 0);
    for (int i = 0; i < count; i++) {
        struct connection *connection = events[i].data.ptr;
        if (connection && !mg_frames_receive(&connection->in, connection->socket, receive, connection))
            hang_up(connection);
        for (int socket; !connection && (socket = mg_meeting_take(self->meeting)) >= 0;) {
            struct connection *new = mg_alloc(sizeof *new);
            *new = (struct connection){self, .socket = socket};
            watch(self->events, socket, new);
        }
    }
    return count > 0;
}

bool mg_leader_has_followers(const struct mg_leader *leader)
{
    return leader->connected;
}

bool mg_leader_has_met_all(const struct mg_leader *leader)
{
    return leader->met + 1 == leader->task_count;
}

bool mg_leader_has_partners(const struct mg_leader *leader)
{
    return leader->partners;
}

/* Every task starts the same number of ranks. */
static void add_ranks_of(const struct mg_leader *self, uint32_t task, uint32_t world_size, json_t *ranks)
{
    uint32_t each = world_size / self->task_count;
    for (uint32_t i = 0; i < each; i++)
        mg_ranks_add(ranks, (int64_t)task * each + i);
}

char *mg_leader_name_absent(struct mg_leader *self, uint32_t world_size)
{
    json_auto_t *ranks = json_array();
    for (uint32_t task = 1; task < self->task_count; task++)
        if (!self->tasks[task].has_come)
            add_ranks_of(self, task, world_size, ranks);
    struct mg_error obstacle = mg_meeting_obstacle(self->meeting);
    char *text = mg_ranks_text(ranks);
    mg_text_append(&text, ": never heard from");
    if (*obstacle.text)
        mg_text_append(&text, " (%s)", obstacle.text);
    return text;
}

struct mg_survey mg_leader_survey(const struct mg_leader *self)
{
    struct mg_survey sum = {0};
    for (const struct task *task = self->tasks; task < self->tasks + self->task_count; task++) {
        mg_survey_add(&sum, &task->survey);
        sum.is_unanswered |= task->owes_survey;
    }
    return sum;
}

void mg_leader_ask_for_surveys(struct mg_leader *self, struct mg_survey_request request)
{
    for (struct task *task = self->tasks; task < self->tasks + self->task_count; task++) {
        if (task->connection && task->owes_survey)
            mg_frames_send(&task->connection->out, task->connection->socket, MSG_DONTWAIT);
        else if (task->connection)
            tell(task->connection, MG_TASK_ASK_SURVEY, &request, sizeof request);
        task->owes_survey = task->connection;
    }
}

void mg_leader_ask_for_snapshots(struct mg_leader *self)
{
    for (struct task *task = self->tasks; task < self->tasks + self->task_count; task++) {
        json_decref(task->views);
        task->views = NULL;
        if (task->connection && !task->owes_snapshot)
            tell(task->connection, MG_TASK_ASK_SNAPSHOT, NULL, 0);
        set_flag(&task->owes_snapshot, &self->owed_snapshots, task->connection);
    }
}

bool mg_leader_is_owed_a_snapshot(const struct mg_leader *leader)
{
    return leader->owed_snapshots;
}

void mg_leader_take_snapshots(struct mg_leader *self, uint32_t world_size, json_t *views)
{
    for (uint32_t task = 1; task < self->task_count; task++) {
        json_array_extend(views, self->tasks[task].views);
        json_auto_t *silent = json_array();
        if (self->tasks[task].owes_snapshot)
            add_ranks_of(self, task, world_size, silent);
        for (size_t i = 0; i < json_array_size(silent); i++)
            mg_views_add_silent(views, (int32_t)json_integer_value(json_array_get(silent, i)));
    }
}

void mg_leader_give_up(struct mg_leader *self, uint32_t seconds)
{
    for (struct task *task = self->tasks; task < self->tasks + self->task_count; task++)
        if (task->connection)
            tell(task->connection, MG_TASK_GIVE_UP, &seconds, sizeof seconds);
}

void mg_leader_end(struct mg_leader *self)
{
    mg_meeting_end(self->meeting);
    for (struct task *task = self->tasks; task < self->tasks + self->task_count; task++)
        if (task->connection)
            hang_up(task->connection);
}
