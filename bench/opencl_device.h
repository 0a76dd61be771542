// Buffers and launches through PoCL. hip_device.h has the same for morgana.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

constexpr const char *DEVICE = "PoCL";
constexpr bool TIMES_PLAIN_C = false;

inline void check_opencl(cl_int status, const char *what)
{
    if (status != CL_SUCCESS) {
        std::fprintf(stderr, "OpenCL: %s failed with %d\n", what, status);
        std::exit(EXIT_FAILURE);
    }
}

inline cl_device_id find_pocl()
{
    cl_platform_id platforms[16];
    cl_uint count = 0;
    check_opencl(clGetPlatformIDs(16, platforms, &count), "listing the platforms");
    cl_device_id device = nullptr;
    for (cl_uint i = 0; i < count && i < 16; i++) {
        char name[256] = "";
        clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, nullptr);
        if (std::strcmp(name, "Portable Computing Language") == 0)
            clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 1, &device, nullptr);
    }
    check_opencl(device ? CL_SUCCESS : CL_DEVICE_NOT_FOUND, "finding PoCL's CPU");
    return device;
}

// The kernels' files are looked for in the current directory.
inline struct Session {
    cl_device_id device = find_pocl();
    cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, nullptr, nullptr);
    cl_program program;

    Session()
    {
        const char *source = "#include \"opencl_names.h\"\n#include \"kernels.h\"\n";
        program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
        cl_int status = clBuildProgram(program, 1, &device, "-I.", nullptr, nullptr);
        static char log[1 << 16];
        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, nullptr);
        if (status != CL_SUCCESS)
            std::fputs(log, stderr);
        check_opencl(status, "building the kernels");
    }
} session;

#define KERNEL(name)                                                               \
    [] {                                                                           \
        static cl_kernel kernel = clCreateKernel(session.program, #name, nullptr); \
        return kernel;                                                             \
    }()

template <typename T> struct Buffer {
    std::vector<T> host;
    cl_mem device;

    Buffer(std::vector<T> values) : host(std::move(values))
    {
        device =
            clCreateBuffer(session.context, CL_MEM_READ_WRITE, host.size() * sizeof(T), nullptr, nullptr);
        upload();
    }

    Buffer(const Buffer &) = delete;

    ~Buffer()
    {
        clReleaseMemObject(device);
    }

    void upload()
    {
        check_opencl(clEnqueueWriteBuffer(session.queue, device, true, 0, host.size() * sizeof(T),
                                          host.data(), 0, nullptr, nullptr),
                     "writing a buffer");
    }

    std::vector<T> download() const
    {
        std::vector<T> values(host.size());
        check_opencl(clEnqueueReadBuffer(session.queue, device, true, 0, host.size() * sizeof(T),
                                         values.data(), 0, nullptr, nullptr),
                     "reading a buffer");
        return values;
    }
};

struct Extent {
    size_t x, y;

    Extent(size_t x, size_t y = 1) : x(x), y(y)
    {
    }
};

template <typename... Arguments>
void launch(cl_kernel kernel, Extent groups, Extent threads, Arguments... arguments)
{
    [[maybe_unused]] cl_uint index = 0;
    (check_opencl(clSetKernelArg(kernel, index++, sizeof arguments, &arguments), "setting an argument"), ...);
    size_t all[] = {groups.x * threads.x, groups.y * threads.y}, group[] = {threads.x, threads.y};
    check_opencl(clEnqueueNDRangeKernel(session.queue, kernel, 2, nullptr, all, group, 0, nullptr, nullptr),
                 "a launch");
}

inline void finish()
{
    check_opencl(clFinish(session.queue), "waiting");
}
