// Copies and fills in one, two and three dimensions, each held against the same operation on the host.
#pragma once

#include "fixtures.h"

using Bytes = std::vector<unsigned char>;

inline Bytes varied_bytes(size_t count)
{
    Bytes bytes(count);
    for (size_t i = 0; i < count; i++)
        bytes[i] = pattern(i, 0) >> 24;
    return bytes;
}

enum class Place {
    PAGEABLE,
    PINNED,
    DEVICE
};

// A buffer in one of the places that HIP copies between by different paths.
class Buffer
{
  public:
    Buffer(Place place, const Bytes &contents) : place(place), size(contents.size())
    {
        if (place == Place::PAGEABLE)
            data = new unsigned char[size];
        else
            HIP_CHECK(place == Place::PINNED ? hipHostMalloc(&data, size) : hipMalloc(&data, size));
        HIP_CHECK(hipMemcpy(data, contents.data(), size, hipMemcpyDefault));
    }

    Buffer(const Buffer &) = delete;

    ~Buffer()
    {
        if (place == Place::PAGEABLE)
            delete[] data;
        else
            HIP_CHECK(place == Place::PINNED ? hipHostFree(data) : hipFree(data));
    }

    Bytes contents() const
    {
        return download(data, size);
    }

    unsigned char *data;

  private:
    Place place;
    size_t size;
};

// Calls copy(destination, source) in each direction. on_host(destination, source) says what it should do.
template <typename Copy, typename Reference> void expect_copy(size_t size, Copy copy, Reference on_host)
{
    const Place directions[][2] = {
        {Place::DEVICE, Place::PAGEABLE}, {Place::PAGEABLE, Place::DEVICE}, {Place::DEVICE, Place::PINNED},
        {Place::PINNED, Place::DEVICE},   {Place::DEVICE, Place::DEVICE},
    };
    Bytes original = varied_bytes(size), blank(size, 0xee), expected = blank;
    on_host(expected.data(), original.data());
    for (auto [to, from] : directions) {
        Buffer destination(to, blank), source(from, original);
        HIP_CHECK(copy(destination.data, source.data));
        EXPECT(destination.contents() == expected);
    }
}

// The sizes take HIP through its copy kernels, its staging buffers, SDMA, and pinning of the user's pages.
CASE(copies_of_any_size_and_alignment)
{
    for (size_t size : {size_t(1), size_t(4099), size_t(70'001), 5 * MiB + 3})
        expect_copy(
            size + 16,
            [&](auto *to, auto *from) { return hipMemcpy(to + 3, from + 5, size, hipMemcpyDefault); },
            [&](auto *to, auto *from) { std::memcpy(to + 3, from + 5, size); });
}

CASE(large_pageable_copy)
{
    constexpr size_t count = 40 * MiB + 1;
    std::vector<unsigned> words(count);
    fill_on_host(words.data(), count, 4);
    Owned<unsigned *, hipFree> device;
    HIP_CHECK(hipMalloc(&device.handle, 4 * count));
    HIP_CHECK(hipMemcpy(device, words.data(), 4 * count, hipMemcpyHostToDevice));
    std::memset(words.data(), 0, 4 * count);
    HIP_CHECK(hipMemcpy(words.data(), device, 4 * count, hipMemcpyDeviceToHost));
    EXPECT(has_pattern(words.data(), count, 4));
}

// SDMA copies rectangles only when their pitches are multiples of four, so both kinds are here.
CASE(copies_in_2d)
{
    const struct {
        size_t to_pitch, from_pitch, width, height;
    } shapes[] = {{512, 768, 400, 130}, {101, 67, 33, 9}, {64, 128, 7, 50}};
    for (const auto &shape : shapes) {
        expect_copy(
            768 * 131,
            [&](auto *to, auto *from) {
                return hipMemcpy2D(to + 4, shape.to_pitch, from + 8, shape.from_pitch, shape.width,
                                   shape.height, hipMemcpyDefault);
            },
            [&](auto *to, auto *from) {
                for (size_t y = 0; y < shape.height; y++)
                    std::memcpy(to + 4 + y * shape.to_pitch, from + 8 + y * shape.from_pitch, shape.width);
            });
    }
}

CASE(copies_in_3d)
{
    constexpr size_t to_pitch = 256, to_rows = 20, from_pitch = 192, from_rows = 24;
    for (size_t width : {128, 37}) {
        hipMemcpy3DParms box = {};
        box.dstPos = {8, 2, 1};
        box.srcPos = {4, 3, 2};
        box.extent = {width, 11, 5};
        box.kind = hipMemcpyDefault;
        expect_copy(
            to_pitch * to_rows * 8,
            [&](auto *to, auto *from) {
                box.dstPtr = {to, to_pitch, to_pitch, to_rows};
                box.srcPtr = {from, from_pitch, from_pitch, from_rows};
                return hipMemcpy3D(&box);
            },
            [&](auto *to, auto *from) {
                for (size_t z = 0; z < box.extent.depth; z++)
                    for (size_t y = 0; y < box.extent.height; y++)
                        std::memcpy(to + ((z + 1) * to_rows + y + 2) * to_pitch + 8,
                                    from + ((z + 2) * from_rows + y + 3) * from_pitch + 4, width);
            });
    }
}

CASE(fills_of_every_width_and_shape)
{
    Bytes expected = varied_bytes(200'000);
    Buffer buffer(Place::DEVICE, expected);
    auto repeat = [&](size_t offset, Bytes element, size_t count) {
        for (size_t i = 0; i < count * element.size(); i++)
            expected[offset + i] = element[i % element.size()];
    };

    HIP_CHECK(hipMemset(buffer.data + 3, 0x11, 70'001));
    repeat(3, {0x11}, 70'001);
    HIP_CHECK(hipMemset(buffer.data + 4001, 0, 20'000));
    repeat(4001, {0}, 20'000);
    HIP_CHECK(hipMemsetD16(buffer.data + 80'002, 0x3322, 1001));
    repeat(80'002, {0x22, 0x33}, 1001);
    HIP_CHECK(hipMemsetD32(buffer.data + 90'004, 0x77665544, 1001));
    repeat(90'004, {0x44, 0x55, 0x66, 0x77}, 1001);
    HIP_CHECK(hipMemset2D(buffer.data + 100'000, 100, 0x88, 37, 9));
    for (size_t y = 0; y < 9; y++)
        repeat(100'000 + 100 * y, {0x88}, 37);
    HIP_CHECK(hipMemset3D({buffer.data + 110'000, 128, 128, 6}, 0x99, {50, 6, 4}));
    for (size_t row = 0; row < 6 * 4; row++)
        repeat(110'000 + 128 * row, {0x99}, 50);

    EXPECT(buffer.contents() == expected);
}

__constant__ unsigned constant_factor;
__device__ unsigned global_product = 6;

__global__ void multiply_symbols()
{
    global_product *= constant_factor;
}

CASE(copies_to_and_from_symbols)
{
    unsigned value = 7;
    HIP_CHECK(hipMemcpyToSymbol(constant_factor, &value, sizeof value));
    multiply_symbols<<<1, 1>>>();
    HIP_CHECK(hipMemcpyFromSymbol(&value, global_product, sizeof value));
    EXPECT_EQUAL(value, 42);
}
