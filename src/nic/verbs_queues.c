/* The commands for completion channels, completion queues and queue pairs. */
#include <errno.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/mlx5-abi.h>
#include <string.h>

#include "driver/ioctls.h"
#include "nic/completions.h"
#include "nic/queue_pairs.h"
#include "nic/uverbs.h"

static void release_channel(struct mg_object *object)
{
    mg_event_file_close(&((struct mg_completion_channel *)object)->file);
}

/* One that queues still use lasts until its context ends. */
static void close_channel(void *closed)
{
    release_channel(closed);
    mg_object_destroy(closed);
}

int mg_verbs_create_channel(struct mg_uverbs_call *call)
{
    struct mg_completion_channel *channel =
        mg_object_create(call->context, MG_OBJECT_COMPLETION_CHANNEL, sizeof *channel, NULL);
    int descriptor = mg_event_file_open(&channel->file, close_channel, channel), error = errno;
    if (descriptor < 0) {
        mg_object_destroy(&channel->object);
        return error;
    }
    channel->object.release = release_channel;
    const struct ib_uverbs_create_comp_channel_resp answer = {(uint32_t)descriptor};
    mg_uverbs_write(call, UVERBS_ATTR_CORE_OUT, &answer, sizeof answer);
    return 0;
}

static struct mg_completion_channel *find_channel(const struct mg_context *context, int descriptor)
{
    for (uint32_t handle = 1; handle <= context->objects.end; handle++) {
        struct mg_completion_channel *channel = mg_object_find(context, MG_OBJECT_COMPLETION_CHANNEL, handle);
        if (channel && mg_event_file_is(&channel->file, descriptor))
            return channel;
    }
    return NULL;
}

static bool is_queue_size(uint32_t size, unsigned most_log)
{
    return !(size & (size - 1)) && size <= 1U << most_log;
}

static int create_cq(struct mg_uverbs_call *call, const struct ib_uverbs_ex_create_cq *request)
{
    struct mlx5_ib_create_cq own;
    mg_uverbs_read(call, UVERBS_ATTR_UHW_IN, &own, sizeof own);
    struct mg_completion_queue model = {
        .page = mg_uverbs_object(call, MG_OBJECT_DOORBELL_PAGE, own.uar_page_index),
        .size = request->cqe + 1,
        .stride = own.cqe_size,
        .ignores_overrun = request->flags & IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN,
    };
    if (!model.page || !model.size || !is_queue_size(model.size, MG_MAX_LOG_COMPLETIONS) ||
        own.db_addr % MLX5_RECORD_SIZE || (model.stride != 64 && model.stride != 128) ||
        request->comp_vector >= MG_COMPLETION_VECTORS)
        return EINVAL;
    if (request->comp_channel >= 0 && !(model.channel = find_channel(call->context, request->comp_channel)))
        return EBADF;
    int error = mg_area_pin(own.buf_addr, (uint64_t)model.size * model.stride, &model.ring);
    if (error || (error = mg_area_pin(own.db_addr, MLX5_RECORD_SIZE, &model.record))) {
        mg_area_release(&model.ring);
        return error;
    }
    struct mg_object *queue = &mg_completion_queue_create(call->context, &model)->object;
    queue->user_handle = request->user_handle;
    const struct ib_uverbs_ex_create_cq_resp core = {{queue->handle, request->cqe},
                                                     .response_length = sizeof core};
    const struct mlx5_ib_create_cq_resp answer = {.cqn = queue->handle};
    mg_uverbs_write(call, UVERBS_ATTR_CORE_OUT, &core, sizeof core);
    mg_uverbs_write(call, UVERBS_ATTR_UHW_OUT, &answer, sizeof answer);
    return 0;
}

int mg_verbs_create_cq(struct mg_uverbs_call *call)
{
    struct ib_uverbs_create_cq request;
    mg_uverbs_read(call, UVERBS_ATTR_CORE_IN, &request, sizeof request);
    return create_cq(call, &(struct ib_uverbs_ex_create_cq){request.user_handle, request.cqe,
                                                            request.comp_vector, request.comp_channel});
}

int mg_verbs_create_cq_extended(struct mg_uverbs_call *call)
{
    struct ib_uverbs_ex_create_cq request;
    mg_uverbs_read(call, UVERBS_ATTR_CORE_IN, &request, sizeof request);
    return create_cq(call, &request);
}

/* libibverbs waits until the program has acknowledged as many events as it has read. */
static uint32_t count_read_asynchronous_events(const struct mg_object *object, uint32_t posted)
{
    return posted ? posted - mg_event_file_withdraw(&object->context->asynchronous,
                                                    sizeof(struct ib_uverbs_async_event_desc),
                                                    object->user_handle)
                  : 0;
}

int mg_verbs_destroy_cq(struct mg_uverbs_call *call)
{
    struct ib_uverbs_destroy_cq request;
    mg_uverbs_read(call, UVERBS_ATTR_CORE_IN, &request, sizeof request);
    struct mg_completion_queue *queue = mg_uverbs_object(call, MG_OBJECT_COMPLETION_QUEUE, request.cq_handle);
    if (!queue || queue->object.users)
        return EBUSY;
    struct ib_uverbs_destroy_cq_resp answer = {
        queue->events, count_read_asynchronous_events(&queue->object, queue->asynchronous_events)};
    if (queue->events)
        answer.comp_events_reported -= mg_event_file_withdraw(
            &queue->channel->file, sizeof(struct ib_uverbs_comp_event_desc), queue->object.user_handle);
    mg_uverbs_write(call, UVERBS_ATTR_CORE_OUT, &answer, sizeof answer);
    return mg_object_destroy(&queue->object);
}

static int check_kind(const struct ib_uverbs_ex_create_qp *request, const struct mlx5_ib_create_qp *own)
{
    const uint32_t harmless =
        MLX5_QP_FLAG_SCATTER_CQE | MLX5_QP_FLAG_ALLOW_SCATTER_CQE | MLX5_QP_FLAG_UAR_PAGE_INDEX;
    if (request->qp_type != IB_UVERBS_QPT_RC)
        mg_ioctl_refuse("a %s queue pair", request->qp_type == IB_UVERBS_QPT_UD   ? "UD"
                                           : request->qp_type == IB_UVERBS_QPT_UC ? "UC"
                                                                                  : "DC, XRC or raw");
    else if (request->is_srq || request->create_flags || request->comp_mask || own->flags & ~harmless)
        mg_ioctl_refuse("a queue pair with the flags %#x and mlx5's flags %#x", request->create_flags,
                        own->flags & ~harmless);
    else
        return 0;
    return EOPNOTSUPP;
}

static int create_qp(struct mg_uverbs_call *call, const struct ib_uverbs_ex_create_qp *request)
{
    struct mlx5_ib_create_qp own;
    mg_uverbs_read(call, UVERBS_ATTR_UHW_IN, &own, sizeof own);
    int error = call->error ? call->error : check_kind(request, &own);
    if (error)
        return error;
    struct mg_queue_pair model = {
        .user_index = own.uidx & MLX5_NUMBER_MASK,
        .domain = mg_uverbs_object(call, MG_OBJECT_DOMAIN, request->pd_handle),
        .page = mg_uverbs_object(call, MG_OBJECT_DOORBELL_PAGE, own.bfreg_index),
        .sends = {.size = own.sq_wqe_count,
                  .completions = mg_uverbs_object(call, MG_OBJECT_COMPLETION_QUEUE, request->send_cq_handle)},
        .receives = {.size = own.rq_wqe_count,
                     .stride = 1U << own.rq_wqe_shift % 32,
                     .completions =
                         mg_uverbs_object(call, MG_OBJECT_COMPLETION_QUEUE, request->recv_cq_handle)},
        .capacity = {.max_send_wr = request->max_send_wr,
                     .max_recv_wr = request->max_recv_wr,
                     .max_send_sge = request->max_send_sge,
                     .max_recv_sge = request->max_recv_sge,
                     .max_inline_data = request->max_inline_data},
        .signals_all = request->sq_sig_all,
    };
    if (call->error || !is_queue_size(own.sq_wqe_count, MG_MAX_LOG_QUEUE_SIZE) ||
        !is_queue_size(own.rq_wqe_count, MG_MAX_LOG_QUEUE_SIZE))
        return EINVAL;
    struct mg_area queues = {0}, record = {0};
    struct mg_queue_pair *queue_pair;
    if (mg_queue_pair_buffer_size(&model))
        error = mg_area_pin(own.buf_addr, mg_queue_pair_buffer_size(&model), &queues);
    if (!error && !(error = mg_area_pin(own.db_addr, MLX5_RECORD_SIZE, &record)))
        error = mg_queue_pair_create(call->context, &model, queues, record, &queue_pair);
    mg_area_release(&queues);
    mg_area_release(&record);
    if (error)
        return error;
    queue_pair->object.user_handle = request->user_handle;
    struct ib_uverbs_ex_create_qp_resp core = {queue_pair->capacity, .response_length = sizeof core};
    core.base.qp_handle = queue_pair->object.handle;
    core.base.qpn = queue_pair->number;
    const struct mlx5_ib_create_qp_resp answer = {.bfreg_index = own.bfreg_index};
    mg_uverbs_write(call, UVERBS_ATTR_CORE_OUT, &core, sizeof core);
    mg_uverbs_write(call, UVERBS_ATTR_UHW_OUT, &answer, sizeof answer);
    return 0;
}

/* The extended command is the older one without its first field, and with more at its end. */
int mg_verbs_create_qp(struct mg_uverbs_call *call)
{
    struct ib_uverbs_create_qp request;
    struct ib_uverbs_ex_create_qp extended = {0};
    mg_uverbs_read(call, UVERBS_ATTR_CORE_IN, &request, sizeof request);
    memcpy(&extended, (const char *)&request + sizeof request.response,
           sizeof request - sizeof request.response);
    return create_qp(call, &extended);
}

int mg_verbs_create_qp_extended(struct mg_uverbs_call *call)
{
    struct ib_uverbs_ex_create_qp request;
    mg_uverbs_read(call, UVERBS_ATTR_CORE_IN, &request, sizeof request);
    return create_qp(call, &request);
}

int mg_verbs_modify_qp(struct mg_uverbs_call *call)
{
    struct ib_uverbs_modify_qp request;
    mg_uverbs_read(call, UVERBS_ATTR_CORE_IN, &request, sizeof request);
    struct mg_queue_pair *queue_pair = mg_uverbs_object(call, MG_OBJECT_QUEUE_PAIR, request.qp_handle);
    return queue_pair ? mg_queue_pair_modify(queue_pair, &request) : EINVAL;
}

int mg_verbs_query_qp(struct mg_uverbs_call *call)
{
    struct ib_uverbs_query_qp request;
    mg_uverbs_read(call, UVERBS_ATTR_CORE_IN, &request, sizeof request);
    const struct mg_queue_pair *queue_pair = mg_uverbs_object(call, MG_OBJECT_QUEUE_PAIR, request.qp_handle);
    if (!queue_pair)
        return EINVAL;
    const struct ib_uverbs_modify_qp *attributes = &queue_pair->attributes;
    const struct ib_uverbs_query_qp_resp answer = {
        .dest = attributes->dest,
        .max_send_wr = queue_pair->capacity.max_send_wr,
        .max_recv_wr = queue_pair->capacity.max_recv_wr,
        .max_send_sge = queue_pair->capacity.max_send_sge,
        .max_recv_sge = queue_pair->capacity.max_recv_sge,
        .max_inline_data = queue_pair->capacity.max_inline_data,
        .rq_psn = queue_pair->responder.sequence,
        .sq_psn = queue_pair->requester.next_sequence,
        .dest_qp_num = attributes->dest_qp_num,
        .qp_access_flags = attributes->qp_access_flags,
        .qp_state = queue_pair->state,
        .cur_qp_state = queue_pair->state,
        .path_mtu = attributes->path_mtu,
        .max_rd_atomic = attributes->max_rd_atomic,
        .max_dest_rd_atomic = attributes->max_dest_rd_atomic,
        .min_rnr_timer = attributes->min_rnr_timer,
        .port_num = attributes->port_num,
        .timeout = attributes->timeout,
        .retry_cnt = attributes->retry_cnt,
        .rnr_retry = attributes->rnr_retry,
        .sq_sig_all = queue_pair->signals_all,
    };
    mg_uverbs_write(call, UVERBS_ATTR_CORE_OUT, &answer, sizeof answer);
    return 0;
}

int mg_verbs_destroy_qp(struct mg_uverbs_call *call)
{
    struct ib_uverbs_destroy_qp request;
    mg_uverbs_read(call, UVERBS_ATTR_CORE_IN, &request, sizeof request);
    struct mg_queue_pair *queue_pair = mg_uverbs_object(call, MG_OBJECT_QUEUE_PAIR, request.qp_handle);
    if (!queue_pair)
        return EINVAL;
    const struct ib_uverbs_destroy_qp_resp answer = {
        count_read_asynchronous_events(&queue_pair->object, queue_pair->asynchronous_events)};
    mg_uverbs_write(call, UVERBS_ATTR_CORE_OUT, &answer, sizeof answer);
    return mg_object_destroy(&queue_pair->object);
}
