/* Failures on demand: `kill,rank=1,launch=5`. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "finding/site.h"

/* Injections, joined by semicolons. */
#define MG_INJECT_VARIABLE "MORGANA_INJECT"

enum mg_inject_action {
    MG_INJECT_KILL,
    MG_INJECT_STALL,
    MG_INJECT_LOSE_GPU,
    MG_INJECT_FAIL,
    MG_INJECT_LINK_DOWN,
};

enum mg_inject_event {
    MG_INJECT_LAUNCH,
    MG_INJECT_COLLECTIVE,
    MG_INJECT_ALLOCATION,
    MG_INJECT_REQUEST,
};

struct mg_injection {
    enum mg_inject_action action;
    enum mg_inject_event event;
    uint32_t occurrence; /* From 1. */
    int64_t rank;        /* -1 for every rank. */
    uint32_t seconds;    /* Of a stall, or of a link's failure. 0 for ever. */
    char kernel[128];    /* Only launches whose kernel has this in its name count. */
};

#define MG_MAX_INJECTIONS 16

struct mg_injections {
    unsigned count;
    struct mg_injection items[MG_MAX_INJECTIONS];
};

/* `list` may be NULL. */
bool mg_inject_parse(const char *list, struct mg_injections *injections, struct mg_error *error);

/* Reads this process's injections. Call it before any worker starts. A bad setting is fatal. */
void mg_inject_configure(void);

/* What a launch is to suffer, beyond a kill. */
struct mg_launch_fate {
    bool loses_gpu;
    uint64_t stalled_until_ns; /* 0 if it is not stalled. */
};

/* Each counts an event, and carries out or returns what is due at it. */
struct mg_launch_fate mg_inject_before_launch(const struct mg_kernel *kernel);
void mg_inject_before_collective(void);
bool mg_inject_fails_allocation(void);
void mg_inject_before_request(unsigned nic);

/* Set once the process has opened a NIC. `nic` is -1 for all of the node's. */
extern void (*_Atomic mg_inject_take_links_down)(int nic, uint32_t seconds);
