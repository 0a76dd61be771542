// What the driver refuses, as Linux does, and what it cleans up.
#pragma once

#include <dirent.h>
#include <sys/wait.h>

#include "rig.h"

CASE(states_are_taken_in_order_and_with_their_attributes)
{
    End end(0);
    ibv_qp_attr attributes = attributes_for(end.endpoint());
    EXPECT_EQUAL(move_to(end.pair, IBV_QPS_RTR, attributes), EINVAL);
    attributes.qp_state = IBV_QPS_INIT;
    EXPECT_EQUAL(ibv_modify_qp(end.pair, &attributes, IBV_QP_STATE | IBV_QP_PORT), EINVAL);
    attributes.port_num = 2;
    EXPECT_EQUAL(move_to(end.pair, IBV_QPS_INIT, attributes), EINVAL);
    EXPECT_EQUAL(end.state(), IBV_QPS_RESET);
}

CASE(objects_in_use_stay)
{
    End end(0);
    EXPECT_EQUAL(ibv_destroy_cq(end.queue), EBUSY);
    EXPECT_EQUAL(ibv_dealloc_pd(end.domain), EBUSY);
}

CASE(bad_regions_are_refused)
{
    End end(0);
    EXPECT(!ibv_reg_mr(end.domain, (void *)4096, 8, 0) && errno == EFAULT);
    EXPECT(!ibv_reg_mr(end.domain, end.bytes, 0, 0) && errno == EINVAL);
    EXPECT(!ibv_reg_mr(end.domain, end.bytes, 8, IBV_ACCESS_REMOTE_WRITE) && errno == EINVAL);
}

static int count_descriptors()
{
    DIR *directory = opendir("/proc/self/fd");
    int count = 0;
    while (readdir(directory))
        count++;
    closedir(directory);
    return count;
}

SCENARIO(closes_a_device_with_its_objects)
{
    End kept(0);
    int before = count_descriptors();
    for (int i = 0; i < 20; i++) {
        End *left = new End(0);
        close(left->channel->fd);
        VERBS_CHECK(ibv_close_device(left->context));
    }
    while (count_descriptors() > before)
        usleep(1000);
}

CASE(the_child_of_a_fork_gets_a_nic_of_its_own)
{
    Link link;
    link.a.carry_out(rdma(IBV_WR_RDMA_WRITE, link.b, 0), {});
    pid_t child = fork();
    if (child == 0) {
        Link own;
        own.a.carry_out(rdma(IBV_WR_RDMA_WRITE, own.b, 0), {});
        _exit(own.a.pair->qp_num == link.a.pair->qp_num);
    }
    int status;
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
    link.a.carry_out(rdma(IBV_WR_RDMA_WRITE, link.b, 0), {});
}

SCENARIO(asks_for_what_is_not_implemented)
{
    End end(0);
    ibv_qp_init_attr wanted = {};
    wanted.send_cq = wanted.recv_cq = end.queue;
    wanted.cap.max_send_wr = 1;
    wanted.qp_type = IBV_QPT_UD;
    EXPECT(!ibv_create_qp(end.domain, &wanted) && errno == EOPNOTSUPP);
    EXPECT(!ibv_alloc_mw(end.domain, IBV_MW_TYPE_1) && errno == EOPNOTSUPP);
}
