// A reliable connection between two RDMA NICs, made with libibverbs.
#pragma once

#include <infiniband/verbs.h>

#include <cerrno>
#include <cstring>
#include <string>

#include "hip_check.h"

// For the verbs that return an errno, and those that return a pointer.
#define VERBS_CHECK(call)                                                       \
    do {                                                                        \
        if (int verbs_error = (call))                                           \
            call_failed(__FILE__, __LINE__, #call, std::strerror(verbs_error)); \
    } while (0)
#define VERBS_MADE(call) made_or_die(call, __FILE__, __LINE__, #call)

template <typename T> T *made_or_die(T *object, const char *file, int line, const char *call)
{
    if (!object)
        call_failed(file, line, call, std::strerror(errno));
    return object;
}

constexpr int ALL_ACCESS =
    IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;

// Opens mlx5_N. The list is in no set order.
inline ibv_context *open_nic(int number)
{
    std::string name = "mlx5_" + std::to_string(number);
    ibv_device **devices = ibv_get_device_list(nullptr), **device = devices;
    while (device && *device && name != ibv_get_device_name(*device))
        device++;
    if (!device || !*device)
        call_failed(__FILE__, __LINE__, ("opening " + name).c_str(),
                    "there is no such NIC (give --nics-per-node)");
    ibv_context *context = VERBS_MADE(ibv_open_device(*device));
    ibv_free_device_list(devices);
    return context;
}

// What each end must tell the other.
struct Endpoint {
    uint16_t lid;
    uint32_t number;
};

inline Endpoint endpoint_of(ibv_context *context, uint32_t number)
{
    ibv_port_attr port;
    VERBS_CHECK(ibv_query_port(context, 1, &port));
    return {port.lid, number};
}

// The attributes of all three steps that connect a queue pair.
inline ibv_qp_attr attributes_for(Endpoint peer)
{
    ibv_qp_attr attributes = {};
    attributes.port_num = attributes.ah_attr.port_num = 1;
    attributes.qp_access_flags = ALL_ACCESS;
    attributes.ah_attr.dlid = peer.lid;
    attributes.dest_qp_num = peer.number;
    attributes.path_mtu = IBV_MTU_4096;
    attributes.max_rd_atomic = attributes.max_dest_rd_atomic = 16;
    attributes.min_rnr_timer = 12;
    attributes.timeout = 20;
    attributes.retry_cnt = attributes.rnr_retry = 7;
    return attributes;
}

inline int move_to(ibv_qp *queue_pair, ibv_qp_state state, ibv_qp_attr attributes)
{
    int needed = 0;
    if (state == IBV_QPS_INIT)
        needed = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
    else if (state == IBV_QPS_RTR)
        needed = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
                 IBV_QP_MIN_RNR_TIMER;
    else if (state == IBV_QPS_RTS)
        needed =
            IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC;
    attributes.qp_state = state;
    return ibv_modify_qp(queue_pair, &attributes, IBV_QP_STATE | needed);
}

inline void connect_queue_pair(ibv_qp *queue_pair, const ibv_qp_attr &attributes)
{
    for (ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS})
        VERBS_CHECK(move_to(queue_pair, state, attributes));
}
