/* The user's live runs on this host: a private directory with one directory for each.
 *
 * A run lives while some morgana holds a shared lock on its description, so one whose members were all
 * killed is known for dead, and is removed by whoever comes next. */
#pragma once

#include <jansson.h>

#include "base/error.h"

#define MG_REGISTRY_DESCRIPTION "run.json"

struct mg_registry {
    char *directory;
    int lock;
};

/* Finds or makes the directory. */
bool mg_registry_open(struct mg_registry *registry, struct mg_error *error);
void mg_registry_close(struct mg_registry *registry);

/* Runs are made, joined and left under this lock. Taking it removes the dead ones. */
void mg_registry_lock(const struct mg_registry *registry);
void mg_registry_unlock(const struct mg_registry *registry);
void mg_registry_sweep(const struct mg_registry *registry);

/* Whether a run has no member left. Needs the lock. */
bool mg_registry_is_abandoned(const char *run_directory);

/* The description of a live run, with its "directory", or NULL. The caller owns it. */
json_t *mg_registry_read(const char *run_directory, struct mg_error *error);

/* Those of all the live runs. Needs the lock. The caller owns the array. */
json_t *mg_registry_list(const struct mg_registry *registry);

/* The same in one call, or NULL. */
json_t *mg_registry_live_runs(struct mg_error *error);

/* The directory of a run, and of one of its nodes. Release with free. */
char *mg_registry_run_directory(const struct mg_registry *registry, const char *id);
char *mg_registry_node_directory(const char *run_directory, uint32_t node);
