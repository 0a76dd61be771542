/* A container of podman or docker, whose first process is this same morgana. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Where morgana's own files are mounted. */
#define MG_CONTAINER_PREFIX "/.morgana"

struct mg_container {
    const char *image;
    const char *provider; /* NULL to find one. */
    const char *run_id;   /* Names the container. NULL to make a name up. */
    bool reads_input;
    struct mg_words options;   /* Of the provider's `run`. */
    struct mg_words arguments; /* Of the morgana inside. */

    struct mg_words mount_points;
    char *working_directory; /* Where a mount shows the present one, or NULL. */
};

/* Shows the container a real path of the host, unless something is mounted at `inside` already. */
void mg_container_mount(struct mg_container *container, const char *host, const char *inside, bool read_only);

/* These take what a user writes: PATH[:INSIDE[:ro|rw]] and PORT[:INSIDE][/tcp|/udp]. */
bool mg_container_add_mount(struct mg_container *container, const char *text, struct mg_error *error);
bool mg_container_add_port(struct mg_container *container, const char *text, struct mg_error *error);

/* Runs it to its end, passing signals on. It is removed even if this process is killed. */
bool mg_container_run(struct mg_container *container, int *status, struct mg_error *error);

void mg_container_free(struct mg_container *container);
