/* The options that choose a node's GPUs. */
#pragma once

#include "cli/cli.h"
#include "node/directory.h"

extern const struct mg_option mg_cli_device_options[];

/* Fills in the profile and the number of GPUs, which is `usual_count` if neither option nor profile says. */
void mg_cli_choose_device(struct mg_node_config *node, uint32_t usual_count);
