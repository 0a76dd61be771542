/* The leader's side of monitor/task.h. Private to this module. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "monitor/task.h"

struct mg_leader;

/* Takes a message of a follower's process, under a pid that no other process of the job has. Returns the
 * number of the communicator if the message says that one was joined, or else 0. */
typedef uint32_t mg_leader_receiver(void *context, pid_t pid, const struct mg_link_message *message);

/* `events` is an epoll descriptor, which it makes readable when there is something to pump. */
struct mg_leader *mg_leader_create(const struct mg_task_place *place, const char *run_directory, int events,
                                   mg_leader_receiver *receiver, void *context);

/* Returns whether there was anything. */
bool mg_leader_pump(struct mg_leader *leader);

bool mg_leader_has_followers(const struct mg_leader *leader);
bool mg_leader_has_met_all(const struct mg_leader *leader);

/* Whether a task that has been in a communicator with others is still running. */
bool mg_leader_has_partners(const struct mg_leader *leader);

/* Says which ranks' tasks have never come, and why if that is known. Release with free. */
char *mg_leader_name_absent(struct mg_leader *leader, uint32_t world_size);

/* The sum of the last answers. */
struct mg_survey mg_leader_survey(const struct mg_leader *leader);
void mg_leader_ask_for_surveys(struct mg_leader *leader, struct mg_survey_request request);

void mg_leader_ask_for_snapshots(struct mg_leader *leader);
bool mg_leader_is_owed_a_snapshot(const struct mg_leader *leader);

/* Adds the followers' views to an array of them. */
void mg_leader_take_snapshots(struct mg_leader *leader, uint32_t world_size, json_t *views);

void mg_leader_give_up(struct mg_leader *leader, uint32_t seconds);
void mg_leader_end(struct mg_leader *leader);
