// Events and waits.
#pragma once

#include <sys/resource.h>
#include <thread>

#include "driver.h"

inline uint32_t create_event(const Driver &driver, bool auto_reset)
{
    kfd_ioctl_create_event_args event{};
    event.auto_reset = auto_reset;
    EXPECT_EQUAL(call(driver.kfd, AMDKFD_IOC_CREATE_EVENT, event), 0);
    return event.event_id;
}

inline void set_event(const Driver &driver, uint32_t id)
{
    EXPECT_EQUAL(call(driver.kfd, AMDKFD_IOC_SET_EVENT, kfd_ioctl_set_event_args{id, 0}), 0);
}

inline kfd_event_data awaited(uint32_t id, uint64_t age = 0)
{
    kfd_event_data data{};
    data.event_id = id;
    data.signal_event_data.last_event_age = age;
    return data;
}

inline uint32_t wait_for(const Driver &driver, kfd_event_data *events, uint32_t count, bool all, uint32_t ms)
{
    kfd_ioctl_wait_events_args wait{uint64_t(events), count, all, ms, 99};
    int error = call(driver.kfd, AMDKFD_IOC_WAIT_EVENTS, wait);
    EXPECT_EQUAL(error != 0, wait.wait_result == KFD_IOC_WAIT_RESULT_FAIL);
    return wait.wait_result;
}

CASE(events_reset_by_hand_or_by_a_wait)
{
    Driver driver;
    kfd_event_data events[] = {awaited(create_event(driver, true)), awaited(create_event(driver, false))};
    EXPECT_EQUAL(wait_for(driver, events, 2, false, 1), KFD_IOC_WAIT_RESULT_TIMEOUT);
    set_event(driver, events[1].event_id);
    EXPECT_EQUAL(wait_for(driver, events, 2, false, 0), KFD_IOC_WAIT_RESULT_COMPLETE);
    EXPECT_EQUAL(wait_for(driver, events, 2, true, 0), KFD_IOC_WAIT_RESULT_TIMEOUT);
    set_event(driver, events[0].event_id);
    EXPECT_EQUAL(wait_for(driver, events, 2, true, 0), KFD_IOC_WAIT_RESULT_COMPLETE);
    EXPECT_EQUAL(call(driver.kfd, AMDKFD_IOC_RESET_EVENT, kfd_ioctl_reset_event_args{events[1].event_id, 0}),
                 0);
    EXPECT_EQUAL(wait_for(driver, events, 2, false, 0), KFD_IOC_WAIT_RESULT_TIMEOUT);
}

CASE(an_age_tells_a_second_waiter_what_it_missed)
{
    Driver driver;
    uint32_t id = create_event(driver, true);
    kfd_event_data first = awaited(id, 1), second = awaited(id, 1);
    set_event(driver, id);
    EXPECT_EQUAL(wait_for(driver, &first, 1, false, 0), KFD_IOC_WAIT_RESULT_COMPLETE);
    EXPECT_EQUAL(wait_for(driver, &second, 1, false, 0), KFD_IOC_WAIT_RESULT_COMPLETE);
    EXPECT_EQUAL(second.signal_event_data.last_event_age, 2);
    EXPECT_EQUAL(wait_for(driver, &second, 1, false, 0), KFD_IOC_WAIT_RESULT_TIMEOUT);
}

CASE(a_spin_on_a_stale_age_sleeps)
{
    Driver driver;
    uint32_t id = create_event(driver, true);
    set_event(driver, id);
    rusage before, after;
    getrusage(RUSAGE_THREAD, &before);
    for (int i = 0; i < 100; i++) {
        kfd_event_data stale = awaited(id, 1);
        EXPECT_EQUAL(wait_for(driver, &stale, 1, false, UINT32_MAX), KFD_IOC_WAIT_RESULT_COMPLETE);
        EXPECT_EQUAL(stale.signal_event_data.last_event_age, 2);
    }
    getrusage(RUSAGE_THREAD, &after);
    EXPECT_EQUAL(after.ru_nvcsw - before.ru_nvcsw >= 50, true);
}

CASE(a_wait_ends_when_its_event_is_set_or_destroyed)
{
    Driver driver;
    kfd_event_data event = awaited(create_event(driver, true));
    for (bool destroy : {false, true}) {
        uint32_t result;
        std::thread waiter([&] { result = wait_for(driver, &event, 1, false, UINT32_MAX); });
        usleep(20000);
        if (destroy)
            EXPECT_EQUAL(
                call(driver.kfd, AMDKFD_IOC_DESTROY_EVENT, kfd_ioctl_destroy_event_args{event.event_id, 0}),
                0);
        else
            set_event(driver, event.event_id);
        waiter.join();
        EXPECT_EQUAL(result, destroy ? KFD_IOC_WAIT_RESULT_FAIL : KFD_IOC_WAIT_RESULT_COMPLETE);
    }
}

SCENARIO(signal_events_run_out)
{
    Driver driver;
    for (int i = 1; i < KFD_SIGNAL_EVENT_LIMIT; i++)
        EXPECT_EQUAL(create_event(driver, true), i);
    EXPECT_EQUAL(call(driver.kfd, AMDKFD_IOC_CREATE_EVENT, kfd_ioctl_create_event_args{}), ENOSPC);
    EXPECT_EQUAL(call(driver.kfd, AMDKFD_IOC_DESTROY_EVENT, kfd_ioctl_destroy_event_args{7, 0}), 0);
    EXPECT_EQUAL(create_event(driver, true), 7);
}
