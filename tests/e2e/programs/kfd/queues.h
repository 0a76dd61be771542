// Creating queues.
#pragma once

#include "driver.h"

inline uint64_t node_property(const std::string &wanted)
{
    std::ifstream properties("/sys/class/kfd/kfd/topology/nodes/1/properties");
    std::string name;
    uint64_t value = 0;
    while (name != wanted)
        EXPECT(bool(properties >> name >> value));
    return value;
}

// An empty SDMA queue, in one buffer.
inline kfd_ioctl_create_queue_args describe_queue(const Driver &driver)
{
    auto memory = driver.allocate(2 * page, 0, vram, map_anonymous(2 * page, PROT_NONE));
    EXPECT_EQUAL(driver.map(memory.handle), 0);
    kfd_ioctl_create_queue_args queue{};
    queue.gpu_id = driver.id[0];
    queue.queue_type = KFD_IOC_QUEUE_TYPE_SDMA;
    queue.queue_percentage = 100;
    queue.ring_base_address = memory.va_addr;
    queue.ring_size = page;
    queue.read_pointer_address = memory.va_addr + page;
    queue.write_pointer_address = memory.va_addr + page + 8;
    return queue;
}

CASE(queues_get_doorbells_of_their_own)
{
    Driver driver;
    auto first = describe_queue(driver), second = describe_queue(driver);
    EXPECT_EQUAL(call(driver.kfd, AMDKFD_IOC_CREATE_QUEUE, first), 0);
    EXPECT_EQUAL(call(driver.kfd, AMDKFD_IOC_CREATE_QUEUE, second), 0);
    EXPECT(first.queue_id != second.queue_id && first.doorbell_offset != second.doorbell_offset);
    EXPECT_EQUAL(first.doorbell_offset / (2 * page), second.doorbell_offset / (2 * page));
    for (int error : {0, EINVAL})
        EXPECT_EQUAL(
            call(driver.kfd, AMDKFD_IOC_DESTROY_QUEUE, kfd_ioctl_destroy_queue_args{first.queue_id, 0}),
            error);
}

CASE(a_queue_beyond_the_limit_is_refused)
{
    Driver driver;
    const auto description = describe_queue(driver);
    for (int count = 0; count <= 1024; count++) {
        auto queue = description;
        EXPECT_EQUAL(call(driver.kfd, AMDKFD_IOC_CREATE_QUEUE, queue), count < 1024 ? 0 : ENOMEM);
    }
}

CASE(bad_queues_are_refused)
{
    Driver driver;
    auto good = describe_queue(driver), odd_size = good, overfull = good, too_urgent = good, no_engine = good;
    odd_size.ring_size = 3000;
    overfull.queue_percentage = 101;
    too_urgent.queue_priority = 16;
    no_engine.queue_type = KFD_IOC_QUEUE_TYPE_SDMA_BY_ENG_ID;
    no_engine.sdma_engine_id = 16;
    for (auto queue : {odd_size, overfull, too_urgent, no_engine})
        EXPECT_EQUAL(call(driver.kfd, AMDKFD_IOC_CREATE_QUEUE, queue), EINVAL);
}

SCENARIO(queue_with_a_small_save_area)
{
    Driver driver;
    auto queue = describe_queue(driver);
    queue.queue_type = KFD_IOC_QUEUE_TYPE_COMPUTE_AQL;
    queue.ctl_stack_size = node_property("ctl_stack_size");
    queue.ctx_save_restore_size = node_property("cwsr_size") - page;
    EXPECT_EQUAL(call(driver.kfd, AMDKFD_IOC_CREATE_QUEUE, queue), EINVAL);
}
