/* How a job's followers reach their leader: on its host through a socket in the run's private directory, and
 * from others over TCP, after both ends have proved that they have the job's key. Private to this module.
 *
 * Whatever may block happens on threads, so a meeting lasts as long as its process. */
#pragma once

#include "base/error.h"
#include "monitor/task.h"

struct mg_meeting;

/* The leader's listens at once. */
struct mg_meeting *mg_meeting_create(const struct mg_task_place *place, const char *run_directory);

/* Starts the threads, unless they run. Call it when the process has forked its ranks. A follower tries the
 * network only once it has been called with `may_use_network`. */
void mg_meeting_start(struct mg_meeting *meeting, bool may_use_network);

/* It is readable when there is a connection to take. */
int mg_meeting_descriptor(const struct mg_meeting *meeting);

/* A socket, or -1. A follower gets one, on which it has been welcomed. */
int mg_meeting_take(const struct mg_meeting *meeting);

/* Why other hosts, or the leader, have not been reached. The text is empty if no reason is known. */
struct mg_error mg_meeting_obstacle(struct mg_meeting *meeting);

/* The leader takes no more. */
void mg_meeting_end(const struct mg_meeting *meeting);
