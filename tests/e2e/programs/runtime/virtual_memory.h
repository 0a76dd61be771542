// hipMemMap and its friends, as PyTorch's expandable segments use them.
#pragma once

#include "fixtures.h"

constexpr size_t SEGMENT = 2 * MiB;
constexpr size_t SEGMENT_WORDS = SEGMENT / 4;

struct Segment : Owned<hipMemGenericAllocationHandle_t, hipMemRelease> {
    Segment()
    {
        hipMemAllocationProp properties = {};
        properties.type = hipMemAllocationTypePinned;
        properties.requestedHandleType = hipMemHandleTypePosixFileDescriptor;
        properties.location = {hipMemLocationTypeDevice, 0};
        HIP_CHECK(hipMemCreate(&handle, SEGMENT, &properties, 0));
    }
};

// Addresses for a number of segments.
class Reservation
{
  public:
    explicit Reservation(size_t slots) : size(slots * SEGMENT)
    {
        HIP_CHECK(hipMemAddressReserve((void **)&base, size, 0, nullptr, 0));
    }

    ~Reservation()
    {
        HIP_CHECK(hipMemAddressFree(base, size));
    }

    unsigned *operator[](size_t slot) const
    {
        return base + slot * SEGMENT_WORDS;
    }

    void map(size_t slot, hipMemGenericAllocationHandle_t segment) const
    {
        HIP_CHECK(hipMemMap((*this)[slot], SEGMENT, 0, segment, 0));
        allow(slot, 0);
    }

    void allow(size_t slot, int gpu) const
    {
        hipMemAccessDesc access = {{hipMemLocationTypeDevice, gpu}, hipMemAccessFlagsProtReadWrite};
        HIP_CHECK(hipMemSetAccess((*this)[slot], SEGMENT, &access, 1));
    }

    void unmap(size_t slot) const
    {
        HIP_CHECK(hipDeviceSynchronize());
        HIP_CHECK(hipMemUnmap((*this)[slot], SEGMENT));
    }

  private:
    size_t size;
    unsigned *base;
};

CASE(mapped_range_grows_and_shrinks)
{
    EXPECT(attribute(hipDeviceAttributeVirtualMemoryManagementSupported));
    Reservation range(100'000); // about as large as the GPU
    Segment segments[3];
    for (int slot = 0; slot < 3; slot++) {
        range.map(slot, segments[slot]);
        fill_on_gpu(range[0], (slot + 1) * SEGMENT_WORDS, slot);
    }
    EXPECT(downloads_as_pattern(range[0], 3 * SEGMENT_WORDS, 2));
    range.unmap(2);
    add_on_gpu(range[0], 2 * SEGMENT_WORDS, 1);
    EXPECT(downloads_as_pattern(range[0], 2 * SEGMENT_WORDS, 3));
    range.unmap(1);
    range.unmap(0);
}

// A translation that outlived its mapping would send the second kernel to the first segment.
CASE(remapped_address_reaches_the_new_memory)
{
    Reservation range(1);
    Segment segments[2];
    for (int i = 0; i < 2; i++) {
        range.map(0, segments[i]);
        fill_on_gpu(range[0], 1000, i);
        range.unmap(0);
    }
    for (int i = 0; i < 2; i++) {
        range.map(0, segments[i]);
        add_on_gpu(range[0], 1000, 10);
        EXPECT(downloads_as_pattern(range[0], 1000, 10 + i));
        range.unmap(0);
    }
}

CASE(segment_mapped_twice_is_one_memory)
{
    Reservation first(1), second(1);
    Segment segment;
    first.map(0, segment);
    second.map(0, segment);
    fill_on_gpu(first[0], 1000, 1);
    add_on_gpu(second[0], 1000, 1);
    EXPECT(downloads_as_pattern(first[0], 1000, 2));
    first.unmap(0);
    second.unmap(0);
}

CASE(mapped_segment_is_opened_to_a_peer)
{
    Reservation range(1);
    Segment segment;
    range.map(0, segment);
    range.allow(0, 1);
    {
        OnGpu peer(1);
        fill_on_gpu(range[0], 1000, 8);
        HIP_CHECK(hipDeviceSynchronize());
    }
    EXPECT(downloads_as_pattern(range[0], 1000, 8));
    range.unmap(0);
}
