/* Publishes the memory in use as files below the node's directory, for the tools that read sysfs. */
#pragma once

#include <sys/types.h>

#include "node/directory.h"

/* Makes the files of a node that has nothing in use. Sets errno on failure. */
bool mg_usage_create(int directory, unsigned gpu_count);

/* The rest only inform, so a failure is logged under -v and otherwise ignored. */
void mg_usage_set_gpu(int directory, unsigned gpu, bool vram, uint64_t bytes);
void mg_usage_add_process(int directory, const struct mg_node_config *config, pid_t pid);
void mg_usage_set_process(int directory, pid_t pid, uint32_t gpu_id, uint64_t vram_bytes);
/* Tools read queues only to learn which GPUs a process uses, so one stands for all on its GPU. */
void mg_usage_add_queue(int directory, const struct mg_node_config *config, pid_t pid, unsigned gpu);
void mg_usage_remove_process(int directory, const struct mg_node_config *config, pid_t pid);

/* How many processes have a queue on the GPU. */
unsigned mg_usage_count_processes(const char *node_directory, unsigned gpu);
