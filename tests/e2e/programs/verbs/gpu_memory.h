// Regions over GPU memory.
#pragma once

#include <hsa/hsa_ext_amd.h>

#include "rig.h"

constexpr uint32_t GPU_BYTES = 2 << 20;

static void expect_round_trip(Link &link, const uint8_t *gpu, uint32_t key)
{
    End &a = link.a;
    a.fill(GPU_BYTES);
    a.carry_out(rdma(IBV_WR_RDMA_WRITE, gpu, key), {a.part(0, GPU_BYTES)});
    std::vector<uint8_t> copied(GPU_BYTES);
    HIP_CHECK(hipMemcpy(copied.data(), gpu, GPU_BYTES, hipMemcpyDeviceToHost));
    EXPECT(std::memcmp(copied.data(), a.bytes, GPU_BYTES) == 0);

    HIP_CHECK(hipMemset((void *)(gpu + GPU_BYTES - 8), 0x11, 8));
    HIP_CHECK(hipDeviceSynchronize());
    a.carry_out(rdma(IBV_WR_RDMA_READ, gpu + GPU_BYTES - 8, key), {a.part(0, 8)});
    EXPECT_EQUAL(a.word(0), 0x1111111111111111);
}

CASE(gpu_memory_is_registered_by_its_address_and_stays_while_it_is)
{
    Link link;
    uint8_t *gpu;
    HIP_CHECK(hipMalloc(&gpu, 32 * GPU_BYTES));
    uint32_t key = link.b.add_region(gpu + 4, GPU_BYTES, ALL_ACCESS)->rkey;
    expect_round_trip(link, gpu + 4, key);

    HIP_CHECK(hipFree(gpu));
    link.a.word(0) = 0;
    link.a.carry_out(rdma(IBV_WR_RDMA_READ, gpu + GPU_BYTES - 4, key), {link.a.part(0, 8)});
    EXPECT_EQUAL(link.a.word(0), 0x1111111111111111);
}

CASE(gpu_memory_is_registered_by_a_dmabuf)
{
    Link link;
    uint8_t *gpu;
    int dmabuf;
    uint64_t offset;
    HIP_CHECK(hipMalloc(&gpu, 2 * GPU_BYTES));
    gpu += 8192;
    EXPECT_EQUAL(hsa_amd_portable_export_dmabuf(gpu, GPU_BYTES, &dmabuf, &offset), HSA_STATUS_SUCCESS);
    EXPECT(!ibv_reg_dmabuf_mr(link.b.domain, offset, 1ULL << 30, uint64_t(gpu), dmabuf, ALL_ACCESS) &&
           errno == EINVAL);
    ibv_mr *region =
        VERBS_MADE(ibv_reg_dmabuf_mr(link.b.domain, offset, GPU_BYTES, uint64_t(gpu), dmabuf, ALL_ACCESS));
    link.b.regions.push_back(region);
    close(dmabuf);
    expect_round_trip(link, gpu, region->rkey);

    // RCCL tells by this error that the NIC takes dma-bufs.
    EXPECT(!ibv_reg_dmabuf_mr(link.b.domain, 0, 0, 0, -1, 0) && errno == EBADF);
}

CASE(a_region_can_span_mapped_allocations)
{
    Link link;
    hipMemAllocationProp kind = {};
    kind.type = hipMemAllocationTypePinned;
    kind.location.type = hipMemLocationTypeDevice;
    uint8_t *gpu;
    HIP_CHECK(hipMemAddressReserve((void **)&gpu, 3 * GPU_BYTES, 0, nullptr, 0));
    for (int chunk : {1, 0}) {
        hipMemGenericAllocationHandle_t allocation;
        HIP_CHECK(hipMemCreate(&allocation, GPU_BYTES, &kind, 0));
        HIP_CHECK(hipMemMap(gpu + chunk * GPU_BYTES, GPU_BYTES, 0, allocation, 0));
    }
    hipMemAccessDesc access = {kind.location, hipMemAccessFlagsProtReadWrite};
    HIP_CHECK(hipMemSetAccess(gpu, 2 * GPU_BYTES, &access, 1));
    expect_round_trip(link, gpu + GPU_BYTES / 2, link.b.add_region(gpu, 2 * GPU_BYTES, ALL_ACCESS)->rkey);
    EXPECT(!ibv_reg_mr(link.b.domain, gpu, 2 * GPU_BYTES + 1, ALL_ACCESS) && errno == EFAULT);
}
