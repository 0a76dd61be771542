/* A follower's side of monitor/task.h. Private to this module. */
#pragma once

#include "monitor/collectives.h"
#include "monitor/task.h"

struct mg_follower;

/* What the leader has asked for since the last pump. */
struct mg_orders {
    bool wants_survey, wants_snapshot;
    struct mg_survey_request request;
    uint32_t hung_seconds; /* Not 0 if it has given the job up. */
};

/* `events` is an epoll descriptor, which it makes readable when there is something to pump. `collectives`
 * gets the leader's numbers. */
struct mg_follower *mg_follower_create(const struct mg_task_place *place, const char *run_directory,
                                       int events, struct mg_collectives *collectives);

/* Sends what it can, and receives. Another host is called only once that `may_use_network`. */
struct mg_orders mg_follower_pump(struct mg_follower *follower, bool may_use_network);

/* False before the leader is reached, and after it has ended. */
bool mg_follower_has_leader(const struct mg_follower *follower);

/* Keeps the message until the leader is reached, if it is one for the leader. */
void mg_follower_relay(struct mg_follower *follower, pid_t pid, const struct mg_link_message *message);

void mg_follower_send_survey(struct mg_follower *follower, const struct mg_survey *survey);
void mg_follower_send_snapshot(struct mg_follower *follower, const json_t *views);

/* Sends the rest. Returns why collectives have gone unchecked, or NULL. Release with free. */
char *mg_follower_end(struct mg_follower *follower);
