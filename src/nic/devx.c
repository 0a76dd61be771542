/* DevX: the firmware's own commands, by which a program places its queues itself, as in GPU memory. */
#include <errno.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/mlx5_user_ioctl_cmds.h>

#include "driver/ioctls.h"
#include "nic/completions.h"
#include "nic/devx_commands.h"
#include "nic/links.h"
#include "nic/queue_pairs.h"
#include "nic/uverbs.h"

/* The attributes of a command on an object, whatever its method, and one that older headers lack. */
enum {
    OBJECT_HANDLE = MLX5_IB_ATTR_DEVX_OBJ_CREATE_HANDLE,
    OBJECT_INPUT = MLX5_IB_ATTR_DEVX_OBJ_CREATE_CMD_IN,
    OBJECT_OUTPUT = MLX5_IB_ATTR_DEVX_OBJ_CREATE_CMD_OUT,
    USER_MEMORY_DMABUF = MLX5_IB_ATTR_DEVX_UMEM_REG_PGSZ_BITMAP + 1,
};

/* As much of a command or its answer as is implemented. */
struct command {
    uint8_t bytes[MLX5_COMMAND_SIZE];
};

static uint64_t get(const struct command *command, struct mlx5_field field)
{
    uint64_t value = 0;
    for (unsigned bit = field.offset; bit < field.offset + field.width; bit++)
        value = value << 1 | (command->bytes[bit / 8] >> (7 - bit % 8) & 1);
    return value;
}

static void set(struct command *command, struct mlx5_field field, uint64_t value)
{
    for (unsigned bit = field.offset + field.width; bit-- > field.offset; value >>= 1)
        command->bytes[bit / 8] |= (uint8_t)((value & 1) << (7 - bit % 8));
}

static bool read_command(struct mg_uverbs_call *call, uint16_t attribute, struct command *command)
{
    mg_uverbs_read(call, attribute, command, sizeof *command);
    return !call->error && call->context->has_devx;
}

/* The firmware says why it refuses a command in the answer, and Linux then returns EREMOTEIO. */
static int answer(struct mg_uverbs_call *call, uint16_t attribute, struct command *output,
                  enum mlx5_status status)
{
    set(output, MLX5_STATUS, status);
    mg_uverbs_write(call, attribute, output, sizeof *output);
    return status ? EREMOTEIO : 0;
}

static enum mlx5_status refuse_opcode(const struct command *command)
{
    mg_ioctl_refuse("DevX command %#x", (unsigned)get(command, MLX5_OPCODE));
    return MLX5_STATUS_BAD_OPCODE;
}

static enum mlx5_status query_capabilities(const struct command *command, struct command *output)
{
    /* A capability that is not set here is one that the NIC lacks. */
    uint64_t group = get(command, MLX5_OPCODE_MODIFIER) >> 1;
    if (group == MLX5_GENERAL_CAPABILITIES) {
        set(output, MLX5_CAN_LOG_QUEUE_SIZE, MG_MAX_LOG_QUEUE_SIZE);
        set(output, MLX5_CAN_LOG_QUEUE_PAIRS, MG_QP_INDEX_BITS);
        set(output, MLX5_CAN_LOG_COMPLETIONS, MG_MAX_LOG_COMPLETIONS);
        set(output, MLX5_CAN_LOG_READS, (uint64_t)__builtin_ctz(MG_MAX_PENDING_READS));
        set(output, MLX5_CAN_LOG_PEER_READS, (uint64_t)__builtin_ctz(MG_MAX_PENDING_READS));
        set(output, MLX5_CAN_PORTS, 1);
        set(output, MLX5_CAN_LOG_MESSAGE_SIZE, 30);
        set(output, MLX5_CAN_COMPLETION_VERSION, 1);
        set(output, MLX5_CAN_ATOMICS, 1);
        set(output, MLX5_CAN_IGNORE_OVERRUN, 1);
        set(output, MLX5_CAN_RELIABLE_CONNECTIONS, 1);
        set(output, MLX5_CAN_BLUEFLAME, 1);
        set(output, MLX5_CAN_LOG_BLUEFLAME_SIZE, (uint64_t)__builtin_ctz(2 * MLX5_SEND_DOORBELL_SIZE));
        set(output, MLX5_CAN_SEND_SIZE, (MLX5_MAX_SEGMENTS + 1UL) * MLX5_SEGMENT_SIZE);
        set(output, MLX5_CAN_RECEIVE_SIZE, MG_MAX_RECEIVE_SIZE);
    } else if (group == MLX5_ATOMIC_CAPABILITIES) {
        set(output, MLX5_ATOMIC_HOST_ORDER, 1);
        set(output, MLX5_ATOMIC_CAN_HOST_ORDER, 1);
        set(output, MLX5_ATOMIC_OPERATIONS, 0xf); /* Both, with masks and without. */
        set(output, MLX5_ATOMIC_SIZES, sizeof(uint32_t) | sizeof(uint64_t));
    }
    return MLX5_STATUS_OK;
}

int mg_devx_general_command(struct mg_uverbs_call *call)
{
    struct command command, output = {0};
    if (!read_command(call, MLX5_IB_ATTR_DEVX_OTHER_CMD_IN, &command))
        return EINVAL;
    return answer(call, MLX5_IB_ATTR_DEVX_OTHER_CMD_OUT, &output,
                  get(&command, MLX5_OPCODE) == MLX5_QUERY_CAPABILITIES
                      ? query_capabilities(&command, &output)
                      : refuse_opcode(&command));
}

int mg_devx_query_event_queue(struct mg_uverbs_call *call)
{
    uint32_t vector = (uint32_t)mg_uverbs_number(call, MLX5_IB_ATTR_DEVX_QUERY_EQN_USER_VEC);
    if (vector >= MG_COMPLETION_VECTORS)
        return EINVAL;
    mg_uverbs_write(call, MLX5_IB_ATTR_DEVX_QUERY_EQN_DEV_EQN, &vector, sizeof vector);
    return 0;
}

static void release_user_memory(struct mg_object *object)
{
    mg_area_release(&((struct mg_user_memory *)object)->area);
}

int mg_devx_register(struct mg_uverbs_call *call)
{
    uint64_t address = mg_uverbs_number(call, MLX5_IB_ATTR_DEVX_UMEM_REG_ADDR);
    uint64_t size = mg_uverbs_number(call, MLX5_IB_ATTR_DEVX_UMEM_REG_LEN);
    bool is_dmabuf = mg_uverbs_find(call, USER_MEMORY_DMABUF);
    int dmabuf = is_dmabuf ? (int)mg_uverbs_number(call, USER_MEMORY_DMABUF) : -1;
    if (call->error || !call->context->has_devx)
        return EINVAL;
    struct mg_area area;
    int error =
        is_dmabuf ? mg_area_pin_dmabuf(dmabuf, address, size, &area) : mg_area_pin(address, size, &area);
    if (error)
        return error;
    struct mg_user_memory *memory =
        mg_object_create(call->context, MG_OBJECT_USER_MEMORY, sizeof *memory, release_user_memory);
    memory->area = area;
    memory->size = size;
    mg_uverbs_give_handle(call, MLX5_IB_ATTR_DEVX_UMEM_REG_HANDLE, &memory->object);
    mg_uverbs_write(call, MLX5_IB_ATTR_DEVX_UMEM_REG_OUT_ID, &memory->object.handle, sizeof(uint32_t));
    return 0;
}

int mg_devx_deregister(struct mg_uverbs_call *call)
{
    return mg_object_destroy(mg_uverbs_object(call, MG_OBJECT_USER_MEMORY,
                                              mg_uverbs_number(call, MLX5_IB_ATTR_DEVX_UMEM_DEREG_HANDLE)));
}

/* The area stays the user memory's. */
static bool find_area(const struct mg_context *context, uint64_t id, uint64_t offset, uint64_t size,
                      struct mg_area *area)
{
    const struct mg_user_memory *memory = mg_object_find(context, MG_OBJECT_USER_MEMORY, id);
    if (!memory || offset > memory->size || size > memory->size - offset)
        return false;
    *area = mg_area_at(memory->area, offset);
    return true;
}

static enum mlx5_status create_cq(struct mg_context *context, const struct command *command,
                                  struct command *output, struct mg_object **created)
{
    uint64_t log_size = get(command, MLX5_CQ_LOG_SIZE), log_stride = get(command, MLX5_CQ_ENTRY_SIZE);
    if (log_size > MG_MAX_LOG_COMPLETIONS || log_stride > 1 || get(command, MLX5_CQ_COMPRESSED))
        return MLX5_STATUS_BAD_PARAMETER;
    struct mg_completion_queue model = {
        .page = mg_object_find(context, MG_OBJECT_DOORBELL_PAGE, get(command, MLX5_CQ_DOORBELL_PAGE)),
        .size = 1U << log_size,
        .stride = sizeof(struct mlx5_completion) << log_stride,
        .is_collapsed = get(command, MLX5_CQ_COLLAPSED),
        .ignores_overrun = get(command, MLX5_CQ_IGNORES_OVERRUN),
    };
    uint64_t ring_size = (uint64_t)model.size * model.stride;
    struct mg_area ring, record;
    if (!model.page ||
        !find_area(context, get(command, MLX5_CQ_MEMORY), get(command, MLX5_CQ_OFFSET), ring_size, &ring) ||
        !find_area(context, get(command, MLX5_CQ_RECORD_MEMORY), get(command, MLX5_CQ_RECORD_OFFSET),
                   MLX5_RECORD_SIZE, &record))
        return MLX5_STATUS_BAD_RESOURCE;
    model.ring = mg_area_hold(ring);
    model.record = mg_area_hold(record);
    *created = &mg_completion_queue_create(context, &model)->object;
    set(output, MLX5_NUMBER, (*created)->handle);
    return MLX5_STATUS_OK;
}

static enum mlx5_status create_qp(struct mg_context *context, const struct command *command,
                                  struct command *output, struct mg_object **created)
{
    uint64_t receive_kind = get(command, MLX5_QP_RECEIVE_KIND);
    if (get(command, MLX5_QP_TRANSPORT) != MLX5_RELIABLE_CONNECTION ||
        (receive_kind != MLX5_OWN_RECEIVES && receive_kind != MLX5_NO_RECEIVES)) {
        mg_ioctl_refuse("a DevX queue pair with a shared receive queue, or of another kind than RC,");
        return MLX5_STATUS_BAD_PARAMETER;
    }
    struct mg_queue_pair model = {
        .user_index = (uint32_t)get(command, MLX5_QP_USER_INDEX),
        .domain = mg_object_find(context, MG_OBJECT_DOMAIN, get(command, MLX5_QP_DOMAIN)),
        .page = mg_object_find(context, MG_OBJECT_DOORBELL_PAGE, get(command, MLX5_QP_DOORBELL_PAGE)),
    };
    if (!get(command, MLX5_QP_HAS_NO_SENDS))
        model.sends =
            (struct mg_send_queue){.size = 1U << get(command, MLX5_QP_LOG_SENDS),
                                   .completions = mg_object_find(context, MG_OBJECT_COMPLETION_QUEUE,
                                                                 get(command, MLX5_QP_SEND_CQ))};
    if (receive_kind == MLX5_OWN_RECEIVES)
        model.receives =
            (struct mg_receive_queue){.size = 1U << get(command, MLX5_QP_LOG_RECEIVES),
                                      .stride = MLX5_SEGMENT_SIZE << get(command, MLX5_QP_LOG_RECEIVE_STRIDE),
                                      .completions = mg_object_find(context, MG_OBJECT_COMPLETION_QUEUE,
                                                                    get(command, MLX5_QP_RECEIVE_CQ))};
    struct mg_area queues, record;
    if (!model.domain || !model.page || (model.sends.size && !model.sends.completions) ||
        (model.receives.size && !model.receives.completions) ||
        !find_area(context, get(command, MLX5_QP_MEMORY), get(command, MLX5_QP_OFFSET),
                   mg_queue_pair_buffer_size(&model), &queues) ||
        !find_area(context, get(command, MLX5_QP_RECORD_MEMORY), get(command, MLX5_QP_RECORD_OFFSET),
                   MLX5_RECORD_SIZE, &record))
        return MLX5_STATUS_BAD_RESOURCE;
    struct mg_queue_pair *queue_pair;
    int error = mg_queue_pair_create(context, &model, queues, record, &queue_pair);
    if (error)
        return error == ENOMEM ? MLX5_STATUS_LIMIT : MLX5_STATUS_BAD_PARAMETER;
    *created = &queue_pair->object;
    set(output, MLX5_NUMBER, queue_pair->number);
    return MLX5_STATUS_OK;
}

int mg_devx_create(struct mg_uverbs_call *call)
{
    struct command command, output = {0};
    if (!read_command(call, OBJECT_INPUT, &command))
        return EINVAL;
    struct mg_object *created = NULL;
    uint64_t opcode = get(&command, MLX5_OPCODE);
    enum mlx5_status status = opcode == MLX5_CREATE_CQ ? create_cq(call->context, &command, &output, &created)
                              : opcode == MLX5_CREATE_QP
                                  ? create_qp(call->context, &command, &output, &created)
                                  : refuse_opcode(&command);
    if (created) {
        created->is_devx = true;
        mg_uverbs_give_handle(call, OBJECT_HANDLE, created);
    }
    return answer(call, OBJECT_OUTPUT, &output, status);
}

static struct ib_uverbs_modify_qp read_attributes(const struct command *command)
{
    return (struct ib_uverbs_modify_qp){
        .dest = {.dlid = (uint16_t)get(command, MLX5_QP_PEER_LID), .port_num = MG_NIC_PORT},
        .rq_psn = (uint32_t)get(command, MLX5_QP_RECEIVE_PSN),
        .sq_psn = (uint32_t)get(command, MLX5_QP_SEND_PSN),
        .dest_qp_num = (uint32_t)get(command, MLX5_QP_PEER),
        .qp_access_flags = (get(command, MLX5_QP_ALLOWS_READS) ? IB_UVERBS_ACCESS_REMOTE_READ : 0) |
                           (get(command, MLX5_QP_ALLOWS_WRITES) ? IB_UVERBS_ACCESS_REMOTE_WRITE : 0) |
                           (get(command, MLX5_QP_ALLOWS_ATOMICS) ? IB_UVERBS_ACCESS_REMOTE_ATOMIC : 0),
        .pkey_index = (uint16_t)get(command, MLX5_QP_PARTITION),
        .path_mtu = (uint8_t)get(command, MLX5_QP_MTU),
        .max_rd_atomic = (uint8_t)(1 << get(command, MLX5_QP_LOG_READS)),
        .max_dest_rd_atomic = (uint8_t)(1 << get(command, MLX5_QP_LOG_PEER_READS)),
        .min_rnr_timer = (uint8_t)get(command, MLX5_QP_RNR_TIMER),
        .port_num = (uint8_t)get(command, MLX5_QP_PORT),
        .timeout = (uint8_t)get(command, MLX5_QP_TIMEOUT),
        .retry_cnt = (uint8_t)get(command, MLX5_QP_RETRIES),
        .rnr_retry = (uint8_t)get(command, MLX5_QP_RNR_RETRIES),
    };
}

/* The rights that a command sets besides those of its step, with the others as they were. */
static uint32_t merge_access(const struct command *command, uint32_t given, uint32_t old)
{
    uint64_t optional = get(command, MLX5_QP_OPTIONAL_FIELDS);
    uint32_t changed = (optional & MLX5_OPTIONAL_READS ? IB_UVERBS_ACCESS_REMOTE_READ : 0) |
                       (optional & MLX5_OPTIONAL_WRITES ? IB_UVERBS_ACCESS_REMOTE_WRITE : 0) |
                       (optional & MLX5_OPTIONAL_ATOMICS ? IB_UVERBS_ACCESS_REMOTE_ATOMIC : 0);
    return (old & ~changed) | (given & changed);
}

static enum mlx5_status modify_qp(struct mg_queue_pair *queue_pair, const struct command *command)
{
    enum {
        ANY = MG_QP_ERROR + 1
    };
    static const struct step {
        uint16_t opcode;
        uint8_t from, to;
        uint32_t mask;
    } steps[] = {
        {MLX5_RESET_TO_INIT, MG_QP_RESET, MG_QP_INIT, MG_QP_FOR_INIT},
        {MLX5_INIT_TO_INIT, MG_QP_INIT, MG_QP_INIT, MG_QP_ACCESS},
        {MLX5_INIT_TO_RTR, MG_QP_INIT, MG_QP_READY_TO_RECEIVE, MG_QP_FOR_RECEIVING | MG_QP_ACCESS},
        {MLX5_RTR_TO_RTS, MG_QP_READY_TO_RECEIVE, MG_QP_READY_TO_SEND, MG_QP_FOR_SENDING | MG_QP_ACCESS},
        {MLX5_RTS_TO_RTS, MG_QP_READY_TO_SEND, MG_QP_READY_TO_SEND, MG_QP_ACCESS},
        {MLX5_TO_ERROR, ANY, MG_QP_ERROR},
        {MLX5_TO_RESET, ANY, MG_QP_RESET},
    };
    for (const struct step *step = steps; step < steps + MG_COUNT(steps); step++) {
        if (step->opcode != get(command, MLX5_OPCODE))
            continue;
        if (step->from != ANY && step->from != queue_pair->state)
            return MLX5_STATUS_BAD_QP_STATE;
        struct ib_uverbs_modify_qp changes = read_attributes(command);
        changes.attr_mask = MG_QP_STATE | step->mask;
        changes.qp_state = step->to;
        if (step->from != MG_QP_RESET)
            changes.qp_access_flags =
                merge_access(command, changes.qp_access_flags, queue_pair->attributes.qp_access_flags);
        return mg_queue_pair_modify(queue_pair, &changes) ? MLX5_STATUS_BAD_PARAMETER : MLX5_STATUS_OK;
    }
    return refuse_opcode(command);
}

/* The provider also sends this for a queue pair that verbs have made. */
int mg_devx_modify(struct mg_uverbs_call *call)
{
    struct command command, output = {0};
    if (!read_command(call, OBJECT_INPUT, &command))
        return EINVAL;
    struct mg_queue_pair *queue_pair =
        mg_object_find(call->context, MG_OBJECT_QUEUE_PAIR, mg_uverbs_number(call, OBJECT_HANDLE));
    if (queue_pair && get(&command, MLX5_NUMBER) != queue_pair->number)
        return EINVAL;
    return answer(call, OBJECT_OUTPUT, &output,
                  queue_pair ? modify_qp(queue_pair, &command) : refuse_opcode(&command));
}

int mg_devx_destroy(struct mg_uverbs_call *call)
{
    struct mg_object *object =
        mg_table_get(&call->context->objects, mg_uverbs_number(call, OBJECT_HANDLE) - 1);
    return mg_object_destroy(object && object->is_devx ? object : NULL);
}
