/* The generations in an SDK's directory, as an installation changes them. Private to this module. */
#pragma once

#include "sdk/sdk.h"

/* Waits for other installations, and returns the descriptor that keeps them waiting, or -1. */
int mg_sdk_lock(const char *directory, struct mg_error *error);

/* The rest need that lock. This one makes an empty generation and returns its path, or NULL. */
char *mg_sdk_begin(const char *directory, struct mg_error *error);

/* Makes a generation the current one. */
bool mg_sdk_commit(const char *directory, const char *root, const char *rocm, struct mg_error *error);

/* Removes the generations that are neither current nor in use. */
void mg_sdk_collect(const char *directory);

/* Where an installation keeps the output of its tools. Release with free. */
char *mg_sdk_log_path(const char *directory);

/* The ROCm that was asked for when the SDK was made, or NULL. Release with free. */
char *mg_sdk_requested_rocm(const struct mg_sdk *sdk);
