// Textures and surfaces through HIP, on the images that ROCr makes.
// hipcc: -g --offload-arch=gfx1100
#include <numeric>

#include "cases.h"

constexpr int width = 37, height = 11, depth = 3, texels = width * height * depth;

static float texel(int x, int y, int z = 0)
{
    return (z * height + y) * width + x;
}

static hipArray_t upload(int slices, unsigned flags)
{
    std::vector<float> values(texels);
    std::iota(values.begin(), values.end(), 0);
    hipChannelFormatDesc format = hipCreateChannelDesc<float>();
    hipMemcpy3DParms copy = {};
    HIP_CHECK(hipMalloc3DArray(&copy.dstArray, &format, make_hipExtent(width, height, slices), flags));
    copy.srcPtr = make_hipPitchedPtr(values.data(), width * sizeof(float), width, height);
    copy.extent = make_hipExtent(width, height, std::max(slices, 1));
    copy.kind = hipMemcpyHostToDevice;
    HIP_CHECK(hipMemcpy3D(&copy));
    return copy.dstArray;
}

static hipResourceDesc resource_of(hipArray_t array)
{
    hipResourceDesc resource = {};
    resource.resType = hipResourceTypeArray;
    resource.res.array.array = array;
    return resource;
}

static hipTextureObject_t texture_of(hipResourceDesc resource, hipTextureAddressMode mode,
                                     hipTextureFilterMode filter = hipFilterModePoint)
{
    hipTextureDesc how = {};
    how.addressMode[0] = how.addressMode[1] = how.addressMode[2] = mode;
    how.normalizedCoords = mode == hipAddressModeWrap;
    how.filterMode = filter;
    hipTextureObject_t texture;
    HIP_CHECK(hipCreateTextureObject(&texture, &resource, &how, nullptr));
    return texture;
}

template <class Read> __global__ void read_each(Read read, float *values)
{
    values[(blockIdx.y * height + blockIdx.x) * width + threadIdx.x] =
        read(threadIdx.x, blockIdx.x, blockIdx.y);
}

template <class Read, class Expect> static void compare(int slices, Read read, Expect expected)
{
    float *values;
    HIP_CHECK(hipHostMalloc(&values, texels * sizeof *values));
    read_each<<<dim3(height, slices), width>>>(read, values);
    HIP_CHECK(hipDeviceSynchronize());
    for (int i = 0; i < width * height * slices; i++)
        EXPECT_EQUAL(values[i] * 64, expected(i % width, i / width % height, i / width / height) * 64);
    HIP_CHECK(hipHostFree(values));
}

CASE(address_modes)
{
    hipArray_t array = upload(0, 0);
    auto read = [](hipTextureObject_t texture, float x_unit, float y_unit) {
        return [=] __device__(int x, int y, int) {
            return tex2D<float>(texture, (x + 3.5f) * x_unit, (y - 1.5f) * y_unit);
        };
    };
    hipTextureObject_t textures[] = {texture_of(resource_of(array), hipAddressModeClamp),
                                     texture_of(resource_of(array), hipAddressModeBorder),
                                     texture_of(resource_of(array), hipAddressModeWrap)};
    compare(1, read(textures[0], 1, 1),
            [](int x, int y, int) { return texel(std::min(x + 3, width - 1), std::max(y - 2, 0)); });
    compare(1, read(textures[1], 1, 1),
            [](int x, int y, int) { return x + 3 < width && y >= 2 ? texel(x + 3, y - 2) : 0; });
    compare(1, read(textures[2], 1.f / width, 1.f / height),
            [](int x, int y, int) { return texel((x + 3) % width, (y + height - 2) % height); });
    for (hipTextureObject_t texture : textures)
        HIP_CHECK(hipDestroyTextureObject(texture));
    HIP_CHECK(hipFreeArray(array));
}

CASE(layers)
{
    hipArray_t array = upload(depth, hipArrayLayered);
    hipTextureObject_t texture = texture_of(resource_of(array), hipAddressModeClamp);
    compare(
        depth, [=] __device__(int x, int y, int z) { return tex2DLayered<float>(texture, x, y, z); }, texel);
    HIP_CHECK(hipDestroyTextureObject(texture));
    HIP_CHECK(hipFreeArray(array));
}

CASE(pitched_memory)
{
    constexpr int pitch = 128;
    std::vector<float> values(pitch * height);
    for (int i = 0; i < pitch * height; i++)
        values[i] = texel(i % pitch, i / pitch);
    hipResourceDesc resource = {};
    resource.resType = hipResourceTypePitch2D;
    resource.res.pitch2D = {nullptr, hipCreateChannelDesc<float>(), width, height, pitch * sizeof(float)};
    HIP_CHECK(hipMalloc(&resource.res.pitch2D.devPtr, values.size() * sizeof(float)));
    HIP_CHECK(hipMemcpy(resource.res.pitch2D.devPtr, values.data(), values.size() * sizeof(float),
                        hipMemcpyHostToDevice));
    hipTextureObject_t texture = texture_of(resource, hipAddressModeClamp);
    compare(
        1, [=] __device__(int x, int y, int) { return tex2D<float>(texture, x, y); }, texel);
    HIP_CHECK(hipDestroyTextureObject(texture));
    HIP_CHECK(hipFree(resource.res.pitch2D.devPtr));
}

__global__ void negate(hipSurfaceObject_t surface, bool races)
{
    float value;
    int y = races ? 0 : blockIdx.x;
    surf2Dread(&value, surface, threadIdx.x * sizeof value, y);
    surf2Dwrite(-1 - value, surface, threadIdx.x * sizeof value, y);
}

static std::vector<float> negate_through_a_surface(bool races)
{
    hipArray_t array = upload(0, hipArraySurfaceLoadStore);
    hipResourceDesc resource = resource_of(array);
    hipSurfaceObject_t surface;
    HIP_CHECK(hipCreateSurfaceObject(&surface, &resource));
    negate<<<height, width>>>(surface, races);
    std::vector<float> values(width * height);
    constexpr size_t row = width * sizeof(float);
    HIP_CHECK(hipMemcpy2DFromArray(values.data(), row, array, 0, 0, row, height, hipMemcpyDeviceToHost));
    HIP_CHECK(hipDestroySurfaceObject(surface));
    HIP_CHECK(hipFreeArray(array));
    return values;
}

CASE(surface)
{
    std::vector<float> values = negate_through_a_surface(false);
    for (int i = 0; i < width * height; i++)
        EXPECT_EQUAL(values[i], -1 - i);
}

SCENARIO(race_on_a_surface)
{
    negate_through_a_surface(true);
}

// HIP refuses this filter on gfx90a. The texels grow evenly along each axis, so their blends do too.
SCENARIO(linear_filter_in_3d)
{
    hipArray_t array = upload(depth, 0);
    hipTextureObject_t texture = texture_of(resource_of(array), hipAddressModeClamp, hipFilterModeLinear);
    compare(
        depth,
        [=] __device__(int x, int y, int z) { return tex3D<float>(texture, x + 0.75f, y + 1.f, z + 0.625f); },
        [](int x, int y, int z) {
            return texel(x, y, z) + 0.25f * (x + 1 < width) + 0.5f * width * (y + 1 < height) +
                   0.125f * width * height * (z + 1 < depth);
        });
    HIP_CHECK(hipDestroyTextureObject(texture));
    HIP_CHECK(hipFreeArray(array));
}

int main(int argc, char **argv)
{
    return run_cases(argc, argv);
}
