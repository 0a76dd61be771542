// Attributes of shared virtual memory.
#pragma once

#include <random>

#include "driver.h"

inline int svm(const Driver &driver, uint32_t operation, char *address, uint64_t size,
               kfd_ioctl_svm_attribute &attribute)
{
    struct {
        uint64_t address, size;
        uint32_t operation, count;
        kfd_ioctl_svm_attribute attribute;
    } request{uint64_t(address), size, operation, 1, attribute};
    int error = call(driver.kfd, AMDKFD_IOC_SVM + (sizeof attribute << _IOC_SIZESHIFT), request);
    attribute = request.attribute;
    return error;
}

inline int svm_set(const Driver &driver, char *address, uint64_t size, kfd_ioctl_svm_attribute attribute)
{
    return svm(driver, KFD_IOCTL_SVM_OP_SET_ATTR, address, size, attribute);
}

inline kfd_ioctl_svm_attribute svm_get(const Driver &driver, char *address, uint64_t size,
                                       kfd_ioctl_svm_attribute attribute)
{
    EXPECT_EQUAL(svm(driver, KFD_IOCTL_SVM_OP_GET_ATTR, address, size, attribute), 0);
    return attribute;
}

CASE(svm_attributes_match_a_record_of_each_page)
{
    constexpr unsigned pages = 48;
    Driver driver;
    char *memory = map_anonymous(pages * page);
    std::vector<uint32_t> access(pages, KFD_IOCTL_SVM_ATTR_NO_ACCESS);
    std::mt19937 random(1);
    for (int round = 0; round < 200; round++) {
        unsigned first = random() % pages, count = 1 + random() % (pages - first) % 12;
        uint32_t type = KFD_IOCTL_SVM_ATTR_ACCESS + random() % 3;
        EXPECT_EQUAL(svm_set(driver, memory + first * page, count * page, {type, driver.id[1]}), 0);
        std::fill_n(&access[first], count, type);
        for (unsigned i = 0; i < pages; i++)
            EXPECT_EQUAL(
                svm_get(driver, memory + i * page, page, {KFD_IOCTL_SVM_ATTR_ACCESS, driver.id[1]}).type,
                access[i]);
    }
}

CASE(svm_reports_what_a_range_has_in_common)
{
    Driver driver;
    char *memory = map_anonymous(2 * page);
    EXPECT_EQUAL(svm_set(driver, memory, 2 * page, {KFD_IOCTL_SVM_ATTR_PREFERRED_LOC, driver.id[0]}), 0);
    EXPECT_EQUAL(svm_get(driver, memory, 2 * page, {KFD_IOCTL_SVM_ATTR_PREFERRED_LOC, 0}).value,
                 driver.id[0]);
    EXPECT_EQUAL(svm_set(driver, memory, page, {KFD_IOCTL_SVM_ATTR_PREFERRED_LOC, driver.id[1]}), 0);
    EXPECT_EQUAL(svm_get(driver, memory, 2 * page, {KFD_IOCTL_SVM_ATTR_PREFERRED_LOC, 0}).value,
                 KFD_IOCTL_SVM_LOCATION_UNDEFINED);
    EXPECT_EQUAL(svm_set(driver, memory, page, {KFD_IOCTL_SVM_ATTR_SET_FLAGS, KFD_IOCTL_SVM_FLAG_GPU_RO}), 0);
    EXPECT(svm_get(driver, memory, page, {KFD_IOCTL_SVM_ATTR_SET_FLAGS, 0}).value &
           KFD_IOCTL_SVM_FLAG_GPU_RO);
    for (uint32_t type : {KFD_IOCTL_SVM_ATTR_SET_FLAGS, KFD_IOCTL_SVM_ATTR_CLR_FLAGS})
        EXPECT(!(svm_get(driver, memory, 2 * page, {type, 0}).value & KFD_IOCTL_SVM_FLAG_GPU_RO));
}

CASE(svm_refuses_bad_ranges)
{
    Driver driver;
    kfd_ioctl_svm_attribute access{KFD_IOCTL_SVM_ATTR_ACCESS, driver.id[0]};
    char *memory = map_anonymous(3 * page);
    munmap(memory + 2 * page, page);
    EXPECT_EQUAL(svm_set(driver, memory, 3 * page, access), EFAULT);
    EXPECT_EQUAL(svm_set(driver, memory + 1, page, access), EINVAL);
    EXPECT_EQUAL(svm_set(driver, memory, page, {KFD_IOCTL_SVM_ATTR_ACCESS, 1}), EINVAL);
    EXPECT_EQUAL(driver.map(driver.allocate(page, 1, vram, memory).handle, 1), 0);
    EXPECT_EQUAL(svm_set(driver, memory, 2 * page, access), EADDRINUSE);
}
