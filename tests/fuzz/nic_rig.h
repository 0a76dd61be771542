/* A NIC that is driven without libibverbs, by scripts of commands.
 *
 * A command is its object and method, of 2 bytes each, and a byte for the number of attributes. Each of those
 * is its id and its length, of 2 bytes each, and then its bytes, or 8 of them if the length is 0. */
#pragma once

#include "fuzz.h"

/* Memory at the same address in every run, with none around it. */
#define NIC_MEMORY 0x23456789a000ULL
#define NIC_MEMORY_SIZE (16ULL << 12)

/* Where the script of nic_script_connect has its queues, and the handles that it makes. */
enum {
    NIC_COMPLETIONS = 0,
    NIC_COMPLETION_COUNT = 128,
    NIC_RECEIVES = 0x2000,
    NIC_RECEIVE_COUNT = 4,
    NIC_SENDS = NIC_RECEIVES + 64,
    NIC_SEND_BLOCKS = 32,
    NIC_CQ_RECORD = 0x3000,
    NIC_QP_RECORD = 0x3040,
    NIC_QUEUES_END = 0x4000,

    NIC_DOORBELL_PAGE = 1,
    NIC_DOMAIN,
    NIC_CQ,
    NIC_QP,
};

struct nic_script {
    uint8_t bytes[4096];
    size_t size, count_at;
};

void nic_script_begin(struct nic_script *script, uint16_t object, uint16_t method);
void nic_script_add(struct nic_script *script, uint16_t id, const void *bytes,
                    uint16_t size); /* NULL for an output. */
void nic_script_add_handle(struct nic_script *script, uint16_t id, uint64_t handle);

/* One of the older commands. `own` is mlx5's part, and may be NULL. */
void nic_script_write(struct nic_script *script, uint32_t command, const void *core, uint16_t core_size,
                      const void *own, uint16_t own_size);

void nic_script_make_queues(struct nic_script *script);
void nic_script_register(struct nic_script *script, uint64_t offset, uint64_t size, uint32_t access);

/* Takes NIC_QP from any state to RTS, with no retries for a missing receive. */
void nic_script_connect(struct nic_script *script, uint32_t peer);

/* Opens the device, and returns its context. */
struct mg_context *nic_open(void);

/* Returns whether every command succeeded. */
bool nic_run(const uint8_t *script, size_t size);

/* Returns when the driver has destroyed the context. */
void nic_close(void);
