/* Writes scripts of commands, and turns them into ioctls. */
#include "nic_rig.h"

#include <errno.h>
#include <fcntl.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/mlx5-abi.h>
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "driver/descriptor.h"
#include "driver/driver.h"
#include "nic/engine.h"
#include "nic/nic.h"
#include "nic/queue_pairs.h"
#include "nic/uverbs.h"
#include "node/identity.h"
#include "profile/load.h"

enum {
    MOST_ATTRIBUTES = 12,
    MOST_BYTES = 512,
};

static int device = -1, events;
static uint8_t buffers[MOST_ATTRIBUTES][MOST_BYTES];

static void append(struct nic_script *script, const void *bytes, size_t size)
{
    FUZZ_REQUIRE(script->size + size <= sizeof script->bytes);
    if (bytes)
        memcpy(script->bytes + script->size, bytes, size);
    script->size += size;
}

void nic_script_begin(struct nic_script *script, uint16_t object, uint16_t method)
{
    append(script, (uint16_t[]){object, method}, 4);
    script->count_at = script->size++;
}

void nic_script_add(struct nic_script *script, uint16_t id, const void *bytes, uint16_t size)
{
    script->bytes[script->count_at]++;
    append(script, (uint16_t[]){id, size}, 4);
    append(script, bytes, size ? size : sizeof(uint64_t));
}

void nic_script_add_handle(struct nic_script *script, uint16_t id, uint64_t handle)
{
    nic_script_add(script, id, &handle, 0);
}

void nic_script_write(struct nic_script *script, uint32_t command, const void *core, uint16_t core_size,
                      const void *own, uint16_t own_size)
{
    nic_script_begin(script, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE);
    nic_script_add(script, UVERBS_ATTR_WRITE_CMD, &command, sizeof command);
    nic_script_add(script, UVERBS_ATTR_CORE_IN, core, core_size);
    nic_script_add(script, UVERBS_ATTR_CORE_OUT, NULL, 16);
    if (own)
        nic_script_add(script, UVERBS_ATTR_UHW_IN, own, own_size);
    nic_script_add(script, UVERBS_ATTR_UHW_OUT, NULL, 16);
}

void nic_script_make_queues(struct nic_script *script)
{
    nic_script_begin(script, MLX5_IB_OBJECT_UAR, MLX5_IB_METHOD_UAR_OBJ_ALLOC);
    nic_script_add_handle(script, MLX5_IB_ATTR_UAR_OBJ_ALLOC_HANDLE, 0);
    nic_script_add(script, MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_OFFSET, NULL, 16);
    nic_script_add(script, MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_LENGTH, NULL, 16);
    nic_script_add(script, MLX5_IB_ATTR_UAR_OBJ_ALLOC_PAGE_ID, NULL, 16);
    nic_script_write(script, IB_USER_VERBS_CMD_ALLOC_PD, NULL, sizeof(struct ib_uverbs_alloc_pd), NULL, 0);

    const struct ib_uverbs_create_cq cq = {.cqe = NIC_COMPLETION_COUNT - 1, .comp_channel = -1};
    const struct mlx5_ib_create_cq own_cq = {.buf_addr = NIC_MEMORY + NIC_COMPLETIONS,
                                             .db_addr = NIC_MEMORY + NIC_CQ_RECORD,
                                             .cqe_size = 64,
                                             .uar_page_index = NIC_DOORBELL_PAGE};
    nic_script_write(script, IB_USER_VERBS_CMD_CREATE_CQ, &cq, sizeof cq, &own_cq, sizeof own_cq);

    const struct ib_uverbs_create_qp qp = {.pd_handle = NIC_DOMAIN,
                                           .send_cq_handle = NIC_CQ,
                                           .recv_cq_handle = NIC_CQ,
                                           .qp_type = IB_UVERBS_QPT_RC};
    const struct mlx5_ib_create_qp own_qp = {.buf_addr = NIC_MEMORY + NIC_RECEIVES,
                                             .db_addr = NIC_MEMORY + NIC_QP_RECORD,
                                             .sq_wqe_count = NIC_SEND_BLOCKS,
                                             .rq_wqe_count = NIC_RECEIVE_COUNT,
                                             .rq_wqe_shift = 4,
                                             .bfreg_index = NIC_DOORBELL_PAGE};
    nic_script_write(script, IB_USER_VERBS_CMD_CREATE_QP, &qp, sizeof qp, &own_qp, sizeof own_qp);
}

void nic_script_register(struct nic_script *script, uint64_t offset, uint64_t size, uint32_t access)
{
    const struct ib_uverbs_reg_mr region = {.start = NIC_MEMORY + offset,
                                            .length = size,
                                            .hca_va = NIC_MEMORY + offset,
                                            .pd_handle = NIC_DOMAIN,
                                            .access_flags = access};
    nic_script_write(script, IB_USER_VERBS_CMD_REG_MR, &region, sizeof region, NULL, 0);
}

void nic_script_connect(struct nic_script *script, uint32_t peer)
{
    static const uint32_t masks[] = {0, MG_QP_FOR_INIT, MG_QP_FOR_RECEIVING, MG_QP_FOR_SENDING};
    for (size_t state = MG_QP_RESET; state < MG_COUNT(masks); state++) {
        const struct ib_uverbs_modify_qp changes = {
            .dest = {.dlid = 1, .port_num = 1},
            .qp_handle = NIC_QP,
            .attr_mask = MG_QP_STATE | masks[state],
            .dest_qp_num = peer,
            .qp_access_flags =
                IB_UVERBS_ACCESS_REMOTE_WRITE | IB_UVERBS_ACCESS_REMOTE_READ | IB_UVERBS_ACCESS_REMOTE_ATOMIC,
            .qp_state = (uint8_t)state,
            .path_mtu = 1,
            .port_num = 1,
            .timeout = 1,
        };
        nic_script_write(script, IB_USER_VERBS_CMD_MODIFY_QP, &changes, sizeof changes, NULL, 0);
    }
}

static int run_command(struct fuzz_input *input)
{
    struct ib_uverbs_ioctl_hdr header = {0};
    header.object_id = (uint16_t)fuzz_take(input, 2);
    header.method_id = (uint16_t)fuzz_take(input, 2);
    header.num_attrs = (uint16_t)(fuzz_take(input, 1) % MOST_ATTRIBUTES);
    header.length = (uint16_t)(sizeof header + header.num_attrs * sizeof(struct ib_uverbs_attr));
    uint8_t argument[sizeof header + MOST_ATTRIBUTES * sizeof(struct ib_uverbs_attr)];
    memcpy(argument, &header, sizeof header);
    for (size_t i = 0; i < header.num_attrs; i++) {
        struct ib_uverbs_attr attribute = {.attr_id = (uint16_t)fuzz_take(input, 2)};
        attribute.len = (uint16_t)(fuzz_take(input, 2) % MOST_BYTES);
        if (attribute.len <= sizeof attribute.data) {
            attribute.data = fuzz_take(input, attribute.len ? attribute.len : sizeof attribute.data);
        } else {
            for (size_t byte = 0; byte < attribute.len; byte++)
                buffers[i][byte] = (uint8_t)fuzz_take(input, 1);
            attribute.data = (uintptr_t)buffers[i];
        }
        memcpy(argument + sizeof header + i * sizeof attribute, &attribute, sizeof attribute);
    }
    int error = -1;
    FUZZ_REQUIRE(mg_nic_ioctl(device, RDMA_VERBS_IOCTL, argument, &error));
    FUZZ_REQUIRE(error >= 0 && error <= EHWPOISON);
    return error;
}

bool nic_run(const uint8_t *script, size_t size)
{
    bool is_accepted = true;
    for (struct fuzz_input input = {script, size}; input.size > 0;)
        is_accepted &= run_command(&input) == 0;
    return is_accepted;
}

static void make_node(void)
{
    struct mg_error error;
    struct mg_node_config config = {.gpu_count = 1, .in_process = true};
    FUZZ_REQUIRE(mg_profile_load("mi300x", &config.profile, &error));
    config.profile.nics_per_node = 1;
    FUZZ_REQUIRE(mg_node_create(fuzz_directory(), &config, &error));
    setenv(MG_NODE_DIR_VARIABLE, fuzz_directory(), 1);
    void *memory = mg_user_pointer(NIC_MEMORY);
    FUZZ_REQUIRE(mmap(memory, NIC_MEMORY_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
                 memory);
}

static struct mg_context *find_context(void)
{
    struct mg_device_file file;
    FUZZ_REQUIRE(mg_descriptor_identify(device, &file));
    mg_engine_lock();
    struct mg_context *context = mg_context_find(file.identity);
    mg_engine_unlock();
    return context;
}

struct mg_context *nic_open(void)
{
    if (device < 0) {
        make_node();
        device = mg_driver_open(makedev(MG_UVERBS_MAJOR, MG_FIRST_UVERBS_MINOR), O_RDWR);
    }
    struct nic_script script = {0};
    const struct mlx5_ib_alloc_ucontext_req_v2 own = {.flags = MLX5_IB_ALLOC_UCTX_DEVX,
                                                      .lib_caps = MLX5_LIB_CAP_DYN_UAR};
    nic_script_write(&script, IB_USER_VERBS_CMD_GET_CONTEXT, NULL, sizeof(struct ib_uverbs_get_context), &own,
                     sizeof own);
    FUZZ_REQUIRE(nic_run(script.bytes, script.size));
    memcpy(&events, buffers[2], sizeof events); /* The start of the third attribute, which is the answer. */
    return find_context();
}

void nic_close(void)
{
    close(events);
    while (find_context())
        usleep(10);
}
