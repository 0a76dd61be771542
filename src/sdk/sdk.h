/* The SDK: a Debian root file system with ROCm in it, which belongs to the user and needs no privilege.
 *
 * Its directory holds generations of that root, and a link to the current one. An installation builds a
 * new generation and then moves the link, so it disturbs no running program and breaks nothing if it stops.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

#define MG_SDK_VARIABLE "MORGANA_SDK"
#define MG_SDK_MISSING "no SDK is installed in %s: run `morgana sdk install`"

/* MORGANA_SDK, or else morgana/sdk in the XDG cache, as an absolute path. Release with free. */
char *mg_sdk_directory(void);

struct mg_sdk {
    char *root;
    int lease; /* While it is open the root is not removed. -1 for a root that morgana did not make. */
};

bool mg_sdk_open(const char *directory, struct mg_sdk *sdk, struct mg_error *error);
void mg_sdk_close(struct mg_sdk *sdk);

/* Succeeds with no root if none is installed. One that is there but cannot be used is still an error. */
bool mg_sdk_open_if_any(const char *directory, struct mg_sdk *sdk, struct mg_error *error);

/* Moves this process, which must have one thread, into the SDK. Its system directories become the SDK's,
 * it gets an /opt/rocm, its PATH leads to the SDK's tools, and all its other files stay where they were. */
bool mg_sdk_enter(const struct mg_sdk *sdk, struct mg_error *error);

/* The same, but into the very namespaces of a process that has entered, and with the right to trace it. */
bool mg_sdk_enter_beside(pid_t process, struct mg_error *error);

#define MG_SDK_GDB_PREFIX "/usr/lib/morgana-gdb"
#define MG_SDK_GDB MG_SDK_GDB_PREFIX "/bin/gdb"

/* The path inside a root of its gdb for AMD GPUs, or NULL. Release with free. */
char *mg_sdk_find_gdb(const char *root);

/* Where a process that has entered finds what the host has at this absolute path. Release with free. */
char *mg_sdk_find_host_path(const char *path);

/* Whether bwrap can make a namespace here. The error names the remedy. */
bool mg_sdk_check_namespaces(struct mg_error *error);

struct mg_sdk_request {
    const char *rocm;      /* "7.2" or "6.4". NULL is the one installed, or else the newest. */
    const char *mirror;    /* NULL leaves the choice to mmdebstrap. */
    const char *keyring;   /* Keys to trust besides Debian's, or NULL. */
    const char *venv;      /* A virtual environment whose wheels are to run, or NULL. */
    char *const *packages; /* Beyond those that every SDK has. NULL-terminated. */
    bool gdb;              /* Build one that debugs GPUs, if there is none. */
};

/* Whether a request is well formed. */
bool mg_sdk_check_request(const struct mg_sdk_request *request, struct mg_error *error);

/* Installs whatever is missing, with progress on stderr. */
bool mg_sdk_install(const char *directory, const struct mg_sdk_request *request, struct mg_error *error);

/* Refuses an SDK that is in use, and a directory that morgana did not fill. */
bool mg_sdk_remove(const char *directory, struct mg_error *error);
