// DRM's sync objects, and the page table updates that signal them.
#pragma once

#include <thread>

#include "sharing.h"

struct SyncObject {
    int render;
    uint32_t handle;

    explicit SyncObject(int render, uint32_t flags = 0) : render(render)
    {
        drm_syncobj_create created{0, flags};
        EXPECT_EQUAL(call(render, DRM_IOCTL_SYNCOBJ_CREATE, created), 0);
        handle = created.handle;
    }

    int wait(uint64_t point, uint32_t flags = 0, int64_t until = 0) const
    {
        return call(render, DRM_IOCTL_SYNCOBJ_TIMELINE_WAIT,
                    drm_syncobj_timeline_wait{uint64_t(&handle), uint64_t(&point), until, 1, flags, 0, 0, 0});
    }

    int at(unsigned long request, uint64_t &point) const
    {
        return call(render, request, drm_syncobj_timeline_array{uint64_t(&handle), uint64_t(&point), 1, 0});
    }

    void signal(uint64_t point) const
    {
        EXPECT_EQUAL(at(DRM_IOCTL_SYNCOBJ_TIMELINE_SIGNAL, point), 0);
    }

    uint64_t last_point() const
    {
        uint64_t point = 99;
        EXPECT_EQUAL(at(DRM_IOCTL_SYNCOBJ_QUERY, point), 0);
        return point;
    }

    int change(unsigned long request) const
    {
        return call(render, request, drm_syncobj_array{uint64_t(&handle), 1, 0});
    }
};

constexpr uint32_t for_submit = DRM_SYNCOBJ_WAIT_FLAGS_WAIT_FOR_SUBMIT;

CASE(a_timeline_only_goes_forward)
{
    Driver driver;
    drm_get_cap capability{DRM_CAP_SYNCOBJ_TIMELINE, 0};
    EXPECT(call(driver.render[0], DRM_IOCTL_GET_CAP, capability) == 0 && capability.value == 1);
    SyncObject timeline(driver.render[0]);
    EXPECT_EQUAL(timeline.wait(0), EINVAL);
    EXPECT_EQUAL(timeline.wait(0, for_submit), ETIME);
    timeline.signal(5);
    timeline.signal(3);
    EXPECT_EQUAL(timeline.last_point(), 5);
    EXPECT(timeline.wait(0) == 0 && timeline.wait(4) == 0 && timeline.wait(5) == 0);
    EXPECT_EQUAL(timeline.wait(6), EINVAL);
    EXPECT_EQUAL(timeline.wait(6, for_submit, 1), ETIME);

    EXPECT_EQUAL(timeline.change(DRM_IOCTL_SYNCOBJ_SIGNAL), 0);
    EXPECT(timeline.last_point() == 0 && timeline.wait(0) == 0 && timeline.wait(1) == EINVAL);
    EXPECT_EQUAL(timeline.change(DRM_IOCTL_SYNCOBJ_RESET), 0);
    EXPECT_EQUAL(timeline.wait(0), EINVAL);
}

CASE(sync_objects_belong_to_a_file)
{
    Driver driver;
    SyncObject object(driver.render[0], DRM_SYNCOBJ_CREATE_SIGNALED), elsewhere = object;
    elsewhere.render = open("/dev/dri/renderD128", O_RDWR);
    EXPECT(object.handle != 0 && object.wait(0) == 0 && elsewhere.wait(0) == ENOENT);
    EXPECT_EQUAL(object.wait(0, 16), EINVAL);
    EXPECT_EQUAL(call(object.render, DRM_IOCTL_SYNCOBJ_CREATE, drm_syncobj_create{0, 2}), EINVAL);
    for (int expected : {0, EINVAL})
        EXPECT_EQUAL(call(object.render, DRM_IOCTL_SYNCOBJ_DESTROY, drm_syncobj_destroy{object.handle, 0}),
                     expected);
    EXPECT_EQUAL(object.wait(0), ENOENT);
}

CASE(a_wait_is_for_any_or_all_and_lets_other_threads_signal)
{
    Driver driver;
    SyncObject late(driver.render[0]), early(driver.render[0], DRM_SYNCOBJ_CREATE_SIGNALED);
    uint32_t handles[] = {late.handle, early.handle};
    drm_syncobj_wait wait{uint64_t(handles), 0, 2, for_submit, 0, 0, 0};
    EXPECT(call(late.render, DRM_IOCTL_SYNCOBJ_WAIT, wait) == 0 && wait.first_signaled == 1);
    wait.flags |= DRM_SYNCOBJ_WAIT_FLAGS_WAIT_ALL;
    EXPECT_EQUAL(call(late.render, DRM_IOCTL_SYNCOBJ_WAIT, wait), ETIME);

    std::thread signaller([&] {
        for (std::string status; status.find(") S ") == std::string::npos;)
            std::getline(std::ifstream("/proc/self/stat"), status);
        late.signal(1);
    });
    wait.timeout_nsec = INT64_MAX;
    EXPECT_EQUAL(call(late.render, DRM_IOCTL_SYNCOBJ_WAIT, wait), 0);
    signaller.join();
}

// ROCr 1.21 does this for hipMemSetAccess and hipMemUnmap.
CASE(a_change_of_mappings_signals_a_timeline)
{
    Driver driver;
    SyncObject timeline(driver.render[0]), input(driver.render[0]);
    drm_amdgpu_gem_va va{};
    va.handle = import_gem(driver.render[0], export_dmabuf(driver, driver.allocate(page).handle));
    va.va_address = uint64_t(map_anonymous(page, PROT_NONE));
    va.map_size = page;
    va.vm_timeline_syncobj_out = timeline.handle;
    auto change = [&](uint32_t operation) {
        va.operation = operation;
        va.vm_timeline_point++;
        return call(driver.render[0], DRM_IOCTL_AMDGPU_GEM_VA, va);
    };
    EXPECT(change(AMDGPU_VA_OP_MAP) == 0 && timeline.wait(1, for_submit) == 0);
    EXPECT(change(AMDGPU_VA_OP_MAP) == EINVAL && timeline.last_point() == 1);

    va.num_syncobj_handles = 1;
    va.input_fence_syncobj_handles = uint64_t(&input.handle);
    EXPECT_EQUAL(change(AMDGPU_VA_OP_UNMAP), EINVAL);
    input.signal(1);
    EXPECT(change(AMDGPU_VA_OP_UNMAP) == 0 && timeline.last_point() == 4);
    va.vm_timeline_syncobj_out = 77;
    EXPECT_EQUAL(change(AMDGPU_VA_OP_MAP), ENOENT);
}
