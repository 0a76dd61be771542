/* Any commands for a NIC's driver give an errno or succeed, and closing the device then frees all that they
 * made. */
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <unistd.h>

#include "nic/devx_commands.h"
#include "nic/queue_pairs.h"
#include "nic_rig.h"

const unsigned fuzz_rounds = 1000;

bool fuzz_try(const uint8_t *bytes, size_t size)
{
    nic_open();
    int first_free = dup(STDIN_FILENO);
    close(first_free);
    bool is_accepted = nic_run(bytes, size);
    nic_close();
    closefrom(first_free); /* The program's ends of completion channels. */

    FUZZ_REQUIRE(!mg_queue_pairs_next(&(uint32_t){0}));
    const struct mg_table *backings = &mg_process_get()->backings;
    for (uint32_t id = 0; id < backings->end; id++)
        FUZZ_REQUIRE(!mg_table_get(backings, id));
    return is_accepted;
}

struct setting {
    struct mlx5_field field;
    uint64_t value;
};

static void add_devx(struct nic_script *script, const struct setting *settings)
{
    uint8_t command[MLX5_COMMAND_SIZE] = {0};
    for (; settings->field.width; settings++)
        for (unsigned bit = 0, at = settings->field.offset + settings->field.width - 1;
             bit < settings->field.width; bit++, at--)
            command[at / 8] |= (uint8_t)((settings->value >> bit & 1) << (7 - at % 8));
    nic_script_begin(script, MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_CREATE);
    nic_script_add_handle(script, MLX5_IB_ATTR_DEVX_OBJ_CREATE_HANDLE, 0);
    nic_script_add(script, MLX5_IB_ATTR_DEVX_OBJ_CREATE_CMD_IN, command, sizeof command);
    nic_script_add(script, MLX5_IB_ATTR_DEVX_OBJ_CREATE_CMD_OUT, NULL, 16);
}

static void add_devx_example(fuzz_example_sink *add)
{
    enum {
        MEMORY = NIC_QP + 1,
        CQ,
        QP
    };
    struct nic_script script = {0};
    nic_script_make_queues(&script);
    nic_script_begin(&script, MLX5_IB_OBJECT_DEVX_UMEM, MLX5_IB_METHOD_DEVX_UMEM_REG);
    nic_script_add_handle(&script, MLX5_IB_ATTR_DEVX_UMEM_REG_HANDLE, 0);
    nic_script_add(&script, MLX5_IB_ATTR_DEVX_UMEM_REG_ADDR, &(uint64_t){NIC_MEMORY}, 8);
    nic_script_add(&script, MLX5_IB_ATTR_DEVX_UMEM_REG_LEN, &(uint64_t){4096}, 8);
    nic_script_add(&script, MLX5_IB_ATTR_DEVX_UMEM_REG_OUT_ID, NULL, 16);
    add_devx(&script, (struct setting[]){{MLX5_OPCODE, MLX5_CREATE_CQ},
                                         {MLX5_CQ_DOORBELL_PAGE, NIC_DOORBELL_PAGE},
                                         {MLX5_CQ_MEMORY, MEMORY},
                                         {MLX5_CQ_RECORD_MEMORY, MEMORY},
                                         {{0}, 0}});
    add_devx(&script, (struct setting[]){{MLX5_OPCODE, MLX5_CREATE_QP},
                                         {MLX5_QP_DOMAIN, NIC_DOMAIN},
                                         {MLX5_QP_DOORBELL_PAGE, NIC_DOORBELL_PAGE},
                                         {MLX5_QP_SEND_CQ, CQ},
                                         {MLX5_QP_RECEIVE_CQ, NIC_CQ},
                                         {MLX5_QP_MEMORY, MEMORY},
                                         {MLX5_QP_RECORD_MEMORY, MEMORY},
                                         {{0}, 0}});
    for (unsigned handle = QP; handle >= CQ; handle--) {
        nic_script_begin(&script, MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_DESTROY);
        nic_script_add_handle(&script, MLX5_IB_ATTR_DEVX_OBJ_DESTROY_HANDLE, handle);
    }
    add(script.bytes, script.size);
}

void fuzz_examples(fuzz_example_sink *add)
{
    struct nic_script script = {0};
    nic_script_make_queues(&script);
    nic_script_register(&script, NIC_QUEUES_END, 100, IB_UVERBS_ACCESS_LOCAL_WRITE);
    nic_script_write(&script, IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL, NULL, 8, NULL, 0);
    nic_script_connect(&script, 1);
    add(script.bytes, script.size);

    script = (struct nic_script){0};
    nic_script_make_queues(&script);
    nic_script_write(&script, IB_USER_VERBS_CMD_QUERY_QP, (uint32_t[]){0, 0, NIC_QP, 0}, 16, NULL, 0);
    nic_script_write(&script, IB_USER_VERBS_CMD_DESTROY_QP, (uint32_t[]){0, 0, NIC_QP, 0}, 16, NULL, 0);
    nic_script_write(&script, IB_USER_VERBS_CMD_DESTROY_CQ, (uint32_t[]){0, 0, NIC_CQ, 0}, 16, NULL, 0);
    nic_script_write(&script, IB_USER_VERBS_CMD_DEALLOC_PD, &(uint32_t){NIC_DOMAIN}, 4, NULL, 0);
    add(script.bytes, script.size);
    add_devx_example(add);
}
