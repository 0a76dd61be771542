// Completion events, and other ways to wait.
#pragma once

#include <sys/prctl.h>
#include <sys/resource.h>

#include "rig.h"

static void expect_event(const End &end)
{
    ibv_cq *queue;
    void *context;
    VERBS_CHECK(ibv_get_cq_event(end.channel, &queue, &context));
    EXPECT(queue == end.queue);
    ibv_ack_cq_events(queue, 1);
}

static void send_one(Link &link, unsigned flags)
{
    link.b.post_receive({});
    link.a.carry_out(request_of(IBV_WR_SEND, IBV_SEND_SIGNALED | flags), {});
    link.b.expect();
    link.b.settle();
}

CASE(each_arming_gives_one_event)
{
    Link link;
    for (int i = 0; i < 6; i++) {
        send_one(link, 0);
        EXPECT(!is_readable(link.b.channel->fd));
        VERBS_CHECK(ibv_req_notify_cq(link.b.queue, 0));
        link.b.settle();
        EXPECT(!is_readable(link.b.channel->fd));
        send_one(link, 0);
        expect_event(link.b);
    }
    EXPECT(!is_readable(link.a.channel->fd));
}

CASE(an_arming_can_be_for_solicited_messages)
{
    Link link;
    VERBS_CHECK(ibv_req_notify_cq(link.b.queue, 1));
    send_one(link, 0);
    EXPECT(!is_readable(link.b.channel->fd));
    send_one(link, IBV_SEND_SOLICITED);
    expect_event(link.b);
}

// Otherwise ibv_destroy_cq would wait for the event to be acknowledged.
CASE(an_unread_event_goes_with_its_queue)
{
    Link link;
    VERBS_CHECK(ibv_req_notify_cq(link.b.queue, 0));
    send_one(link, 0);
    EXPECT(is_readable(link.b.channel->fd));
}

// Prints whether a thread slept, first under its own name and then under that of RCCL's proxy.
SCENARIO(yields_after_a_transfer)
{
    Link link;
    send_one(link, 0);
    for (const char *name : {"program", "NCCL Progress 1"}) {
        rusage before, after;
        prctl(PR_SET_NAME, name);
        getrusage(RUSAGE_THREAD, &before);
        for (int i = 0; i < 400; i++)
            sched_yield();
        getrusage(RUSAGE_THREAD, &after);
        std::puts(after.ru_nvcsw - before.ru_nvcsw > 20 ? "sleeps" : "spins");
    }
}
