/* Opening the device, what it says of itself, and its pages of doorbells. */
#include <endian.h>
#include <errno.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/mlx5-abi.h>
#include <rdma/mlx5_user_ioctl_cmds.h>

#include "nic/completions.h"
#include "nic/engine.h"
#include "nic/links.h"
#include "nic/queue_pairs.h"
#include "nic/uverbs.h"
#include "nic/work_requests.h"
#include "node/identity.h"

/* As verbs number them. */
enum {
    CAPABILITY_PORT_ACTIVE_EVENT = 1 << 10,
    CAPABILITY_SYSTEM_IMAGE_GUID = 1 << 11,
    CAPABILITY_RNR_NAK = 1 << 12,
    ATOMIC_WITHIN_THE_NIC = 1,
    PORT_DOWN = 1,
    PORT_ACTIVE = 4,
    PHYSICAL_POLLING = 2,
    PHYSICAL_LINK_UP = 5,
    WIDTH_4X = 2,
    SPEED_NDR = 128,
    LINK_LAYER_INFINIBAND = 1,
};

enum {
    MOST_SEGMENTS = 30,
    MOST_OBJECTS = 1 << 22,
};

int mg_verbs_get_context(struct mg_uverbs_call *call)
{
    struct mlx5_ib_alloc_ucontext_req_v2 request;
    mg_uverbs_read(call, UVERBS_ATTR_UHW_IN, &request, sizeof request);
    /* Providers from rdma-core 29 on ask for each page of doorbells as they need it. */
    if (call->error || !(request.lib_caps & MLX5_LIB_CAP_DYN_UAR))
        return EOPNOTSUPP;
    int events;
    if (!(call->context = mg_context_create(call->file, call->nic, &events)))
        return errno;
    call->context->has_devx = request.flags & MLX5_IB_ALLOC_UCTX_DEVX;
    const struct ib_uverbs_get_context_resp core = {.async_fd = (uint32_t)events,
                                                    .num_comp_vectors = MG_COMPLETION_VECTORS};
    const struct mlx5_ib_alloc_ucontext_resp own = {
        .qp_tab_size = MG_MAX_QUEUE_PAIRS,
        .bf_reg_size = 2 * MLX5_SEND_DOORBELL_SIZE,
        .cache_line_size = 64,
        .max_sq_desc_sz = (MLX5_MAX_SEGMENTS + 1) * MLX5_SEGMENT_SIZE,
        .max_rq_desc_sz = MG_MAX_RECEIVE_SIZE,
        .max_send_wqebb = 1 << MG_MAX_LOG_QUEUE_SIZE,
        .max_recv_wr = 1 << MG_MAX_LOG_QUEUE_SIZE,
        .num_ports = 1,
        .response_length = sizeof own,
        .cqe_version = request.max_cqe_version > 0,
        .log_uar_size = 12,
        .num_uars_per_page = 1,
    };
    mg_uverbs_write(call, UVERBS_ATTR_CORE_OUT, &core, sizeof core);
    mg_uverbs_write(call, UVERBS_ATTR_UHW_OUT, &own, sizeof own);
    return 0;
}

/* The older command's answer is the start of the extended one's. */
int mg_verbs_query_device(struct mg_uverbs_call *call)
{
    const uint32_t capabilities =
        CAPABILITY_PORT_ACTIVE_EVENT | CAPABILITY_SYSTEM_IMAGE_GUID | CAPABILITY_RNR_NAK;
    const struct ib_uverbs_ex_query_device_resp answer = {
        .base =
            {
                .fw_ver = MG_NIC_FIRMWARE,
                .node_guid = htobe64(mg_identity_guid(call->context->lid)),
                .sys_image_guid = htobe64(mg_identity_guid(call->context->lid)),
                .max_mr_size = UINT64_MAX,
                .page_size_cap = ~(MG_PAGE_SIZE - 1ULL),
                .vendor_id = 0x02c9, /* Its IEEE number. */
                .vendor_part_id = MG_NIC_DEVICE,
                .max_qp = MG_MAX_QUEUE_PAIRS,
                .max_qp_wr = 1 << MG_MAX_LOG_QUEUE_SIZE,
                .device_cap_flags = capabilities,
                .max_sge = MOST_SEGMENTS,
                .max_sge_rd = MOST_SEGMENTS,
                .max_cq = MOST_OBJECTS,
                .max_cqe = (1 << MG_MAX_LOG_COMPLETIONS) - 1,
                .max_mr = MOST_OBJECTS,
                .max_pd = MOST_OBJECTS,
                .max_qp_rd_atom = MG_MAX_PENDING_READS,
                .max_res_rd_atom = MG_MAX_PENDING_READS * MG_MAX_QUEUE_PAIRS,
                .max_qp_init_rd_atom = MG_MAX_PENDING_READS,
                .atomic_cap = ATOMIC_WITHIN_THE_NIC,
                .max_ah = INT32_MAX,
                .max_pkeys = 1,
                .local_ca_ack_delay = 16,
                .phys_port_cnt = 1,
            },
        .response_length = offsetof(struct ib_uverbs_ex_query_device_resp, rss_caps),
        .device_cap_flags_ex = capabilities,
    };
    mg_uverbs_write(call, UVERBS_ATTR_CORE_OUT, &answer, sizeof answer);
    return 0;
}

int mg_verbs_query_port(struct mg_uverbs_call *call)
{
    struct ib_uverbs_query_port request;
    mg_uverbs_read(call, UVERBS_ATTR_CORE_IN, &request, sizeof request);
    if (request.port_num != MG_NIC_PORT)
        return EINVAL;
    bool is_down = mg_links_down_until(call->nic);
    const struct ib_uverbs_query_port_resp answer = {
        .max_msg_sz = MG_MAX_MESSAGE_SIZE,
        .gid_tbl_len = 1,
        .pkey_tbl_len = 1,
        .lid = call->context->lid,
        .sm_lid = 1,
        .state = is_down ? PORT_DOWN : PORT_ACTIVE,
        .max_mtu = MG_LARGEST_MTU,
        .active_mtu = MG_LARGEST_MTU,
        .max_vl_num = 1,
        .subnet_timeout = 18,
        .active_width = WIDTH_4X,
        .active_speed = SPEED_NDR,
        .phys_state = is_down ? PHYSICAL_POLLING : PHYSICAL_LINK_UP,
        .link_layer = LINK_LAYER_INFINIBAND,
    };
    mg_uverbs_write(call, UVERBS_ATTR_CORE_OUT, &answer, sizeof answer);
    return 0;
}

/* The NIC has no second PCI function for data. RCCL gives up on InfiniBand at any other error than this. */
int mg_verbs_find_data_direct(struct mg_uverbs_call *call)
{
    (void)call;
    return ENODEV;
}

int mg_verbs_create_doorbell_page(struct mg_uverbs_call *call)
{
    struct mg_doorbell_page *page;
    int error = mg_engine_create_doorbell_page(call->context, &page);
    if (error)
        return error;
    mg_uverbs_give_handle(call, MLX5_IB_ATTR_UAR_OBJ_ALLOC_HANDLE, &page->object);
    mg_uverbs_write(call, MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_OFFSET, &page->backing->block.offset,
                    sizeof(uint64_t));
    mg_uverbs_write(call, MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_LENGTH, &(uint32_t){MG_PAGE_SIZE},
                    sizeof(uint32_t));
    mg_uverbs_write(call, MLX5_IB_ATTR_UAR_OBJ_ALLOC_PAGE_ID, &page->object.handle, sizeof(uint32_t));
    return 0;
}

int mg_verbs_destroy_doorbell_page(struct mg_uverbs_call *call)
{
    return mg_object_destroy(mg_uverbs_object(call, MG_OBJECT_DOORBELL_PAGE,
                                              mg_uverbs_number(call, MLX5_IB_ATTR_UAR_OBJ_DESTROY_HANDLE)));
}
