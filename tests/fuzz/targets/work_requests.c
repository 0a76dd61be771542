/* Any bytes in a send queue are carried out or fail. The queue drains, after a failure there are only
 * flushes, and nothing changes outside the one region that may be written. The queue pair is connected to
 * itself. */
#include <endian.h>
#include <string.h>
#include <unistd.h>

#include "nic/engine.h"
#include "nic/mlx5.h"
#include "nic/regions.h"
#include "nic/requester.h"
#include "nic_rig.h"

enum {
    READABLE = NIC_QUEUES_END + 0x1000,
    WRITABLE = NIC_QUEUES_END + 0x3008,
    REGION_SIZE = 1000,
    UNTOUCHED = 0x5a,
};

const unsigned fuzz_rounds = 2000;

static struct mg_queue_pair *queue_pair;
static uint32_t readable_key, writable_key;
static uint8_t *memory;

static void set_up(void)
{
    const struct mg_context *context = nic_open();
    struct nic_script script = {0};
    nic_script_make_queues(&script);
    nic_script_register(&script, READABLE, REGION_SIZE, IB_UVERBS_ACCESS_REMOTE_READ);
    nic_script_register(&script, WRITABLE, REGION_SIZE,
                        IB_UVERBS_ACCESS_LOCAL_WRITE | IB_UVERBS_ACCESS_REMOTE_WRITE |
                            IB_UVERBS_ACCESS_REMOTE_ATOMIC);
    FUZZ_REQUIRE(nic_run(script.bytes, script.size));
    queue_pair = mg_object_find(context, MG_OBJECT_QUEUE_PAIR, NIC_QP);
    readable_key = ((struct mg_region *)mg_object_find(context, MG_OBJECT_REGION, NIC_QP + 1))->key;
    writable_key = ((struct mg_region *)mg_object_find(context, MG_OBJECT_REGION, NIC_QP + 2))->key;
    memory = mg_user_pointer(NIC_MEMORY);
}

static struct mlx5_data_segment data_at(uint64_t offset, uint32_t size)
{
    return (struct mlx5_data_segment){htobe32(size),
                                      htobe32(offset >= WRITABLE ? writable_key : readable_key),
                                      htobe64(NIC_MEMORY + offset)};
}

static void store_record(size_t offset, uint32_t value)
{
    *(uint32_t *)(memory + offset) = htobe32(value);
}

static void post_and_drain(const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < NIC_RECEIVE_COUNT; i++)
        ((struct mlx5_data_segment *)(memory + NIC_RECEIVES))[i] = data_at(WRITABLE + 100 * i, 100);
    memcpy(memory + NIC_SENDS, bytes, size);
    store_record(NIC_QP_RECORD + MLX5_RECORD_RECEIVES, NIC_RECEIVE_COUNT);
    store_record(NIC_QP_RECORD + MLX5_RECORD_SENDS,
                 (uint32_t)(mg_round_up(size, MLX5_BLOCK_SIZE) / MLX5_BLOCK_SIZE));
    *(_Atomic uint64_t *)(queue_pair->page->backing->host + MLX5_FIRST_SEND_DOORBELL) = 1;
    for (mg_engine_catch_up(); mg_requester_has_work(queue_pair); mg_engine_catch_up()) {
        mg_engine_unlock();
        usleep(10);
        mg_engine_lock();
    }
}

/* Returns whether none was an error. */
static bool check_completions(uint32_t first, uint32_t end)
{
    bool has_failed = false;
    int last_index = -1;
    for (uint32_t i = first; i != end; i++) {
        const struct mlx5_completion *entry =
            (struct mlx5_completion *)(memory + NIC_COMPLETIONS) + i % NIC_COMPLETION_COUNT;
        unsigned kind = entry->kind_and_owner >> 4;
        FUZZ_REQUIRE((entry->kind_and_owner & 1) == i / NIC_COMPLETION_COUNT % 2);
        if (kind != MLX5_REQUEST_DONE && kind != MLX5_REQUEST_FAILED)
            continue;
        FUZZ_REQUIRE(be16toh(entry->index) > last_index);
        FUZZ_REQUIRE(!has_failed || entry->syndrome == MLX5_FLUSHED);
        last_index = be16toh(entry->index);
        has_failed = kind == MLX5_REQUEST_FAILED;
    }
    FUZZ_REQUIRE(has_failed == (queue_pair->state == MG_QP_ERROR));
    return !has_failed;
}

bool fuzz_try(const uint8_t *bytes, size_t size)
{
    if (!memory)
        set_up();
    struct nic_script script = {0};
    nic_script_connect(&script, queue_pair->number);
    FUZZ_REQUIRE(nic_run(script.bytes, script.size));

    mg_engine_lock();
    const struct mg_completion_queue *completions = queue_pair->sends.completions;
    uint32_t first = completions->produced;
    memset(memory, 0, NIC_QUEUES_END);
    memset(memory + NIC_QUEUES_END, UNTOUCHED, NIC_MEMORY_SIZE - NIC_QUEUES_END);
    memset(memory + READABLE, 0, REGION_SIZE);
    store_record(NIC_CQ_RECORD + MLX5_RECORD_CONSUMED, first);
    post_and_drain(bytes, mg_min(size, (size_t)NIC_SEND_BLOCKS * MLX5_BLOCK_SIZE));
    bool is_accepted = check_completions(first, completions->produced);
    mg_engine_unlock();

    for (size_t at = NIC_QUEUES_END; at < NIC_MEMORY_SIZE; at++)
        FUZZ_REQUIRE(at - WRITABLE < REGION_SIZE ||
                     memory[at] == (at - READABLE < REGION_SIZE ? 0 : UNTOUCHED));
    return is_accepted;
}

union segment {
    struct mlx5_control_segment control;
    struct mlx5_remote_segment remote;
    struct mlx5_data_segment data;
    uint64_t words[2];
};

static union segment control(uint8_t opcode, unsigned segments)
{
    return (union segment){.control = {MLX5_ATOMIC_8_BYTES, .opcode = opcode,
                                       .number_and_segments = htobe32(queue_pair->number << 8 | segments),
                                       .flags = MLX5_SIGNALED}};
}

static union segment remote(uint64_t offset)
{
    struct mlx5_data_segment data = data_at(offset, 0);
    return (union segment){.remote = {data.address, data.key, 0}};
}

static union segment local(uint64_t offset, uint32_t size)
{
    return (union segment){.data = data_at(offset, size)};
}

void fuzz_examples(fuzz_example_sink *add)
{
    if (!memory)
        set_up();
    const union segment none = {0}, operands = {.words = {1, 2}},
                        inlined = {.data = {htobe32(MLX5_INLINE | 12), 1, 2}};
    const uint64_t last = WRITABLE + REGION_SIZE - 8;
    /* clang-format off */
    const union segment transfers[] = {
        control(MLX5_WRITE, 4), remote(last - 92), local(READABLE, 88), inlined,
        control(MLX5_READ, 4), remote(READABLE + 500), local(WRITABLE, 492), local(last, 8),
        control(MLX5_SEND_IMMEDIATE, 2), local(READABLE, 100), none, none,
        control(MLX5_WRITE_IMMEDIATE, 3), remote(WRITABLE), inlined, none,
        control(MLX5_NOP, 1),
    };
    const union segment atomics[] = {
        control(MLX5_FETCH_ADD, 4), remote(last), operands, local(WRITABLE, 8),
        control(MLX5_MASKED_COMPARE_SWAP, 5), remote(WRITABLE), operands, operands,
        local(last, 8), none, none, none,
        control(MLX5_COMPARE_SWAP, 4), remote(last), operands, local(WRITABLE, 8),
    };
    /* clang-format on */
    add(transfers, sizeof transfers);
    add(atomics, sizeof atomics);
}
