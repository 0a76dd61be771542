/* Checks the variables that ROCm reads, the environment's numpy, and the host. */
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

#include "base/path.h"
#include "doctor/checks.h"
#include "sdk/sdk.h"
#include "wave/wave.h"

#define FEWEST_OPEN_FILES 256
#define LEAST_SHARED_MIB 256

/* Several OpenBLAS threads race in some builds' SGEMM. The user's own thread count is the one that matters.
 */
static const char numpy_probe[] = "import numpy\n"
                                  "a = numpy.random.default_rng(0).random((1024, 1024), dtype='float32')\n"
                                  "products = {(a @ a.T.copy()).tobytes() for _ in range(8)}\n"
                                  "print('products:', 'differ' if len(products) > 1 else 'agree')\n";

/* How many of `count` GPUs a list leaves. ROCr and HIP both stop at the first entry that names none. */
static uint32_t count_visible(const char *list, uint32_t count)
{
    if (!list)
        return count;
    MG_AUTO_FREE char *copy = mg_text_format("%s", list);
    uint32_t visible = 0, index;
    for (char *rest = copy, *entry; (entry = strsep(&rest, ",")); visible++) {
        entry += strspn(entry, " ");
        entry[strcspn(entry, " ")] = '\0';
        if (!mg_text_starts_with(entry, "GPU-") && !(mg_text_to_number(entry, &index) && index < count))
            break;
    }
    return mg_min(visible, count);
}

static void check_visible_devices(struct mg_examination *examination)
{
    const char *for_rocr = "ROCR_VISIBLE_DEVICES";
    const char *for_hip = getenv("HIP_VISIBLE_DEVICES") ? "HIP_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES";
    uint32_t count = examination->node.gpu_count, left = count_visible(getenv(for_rocr), count);
    if (count_visible(getenv(for_hip), left))
        return;
    if (left && getenv(for_rocr)) {
        mg_doctor_report(
            examination, "visible-devices",
            mg_text_format("%s=%s and %s=%s together hide every GPU: the second counts among the %u "
                           "that the first leaves",
                           for_rocr, getenv(for_rocr), for_hip, getenv(for_hip), left),
            mg_text_format("set only one of them; under Slurm, give the GRES Flags=amd_gpu_env"));
        return;
    }
    const char *culprit = left ? for_hip : for_rocr;
    mg_doctor_report(examination, "visible-devices",
                     mg_text_format("%s='%s' names none of the %u GPU(s)", culprit, getenv(culprit), count),
                     mg_text_format("unset %s, or give it numbers from 0 to %u", culprit, count - 1));
}

void mg_doctor_check_variables(struct mg_examination *examination)
{
    const char *override = getenv("HSA_OVERRIDE_GFX_VERSION");
    if (override && *override)
        mg_doctor_report(
            examination, "gfx-override",
            mg_text_format("HSA_OVERRIDE_GFX_VERSION=%s makes ROCm load code for that target on %s", override,
                           examination->node.profile.target),
            mg_text_format("unset HSA_OVERRIDE_GFX_VERSION, and use a ROCm that has code for %s",
                           examination->node.profile.target));
    check_visible_devices(examination);
}

void mg_doctor_check_numpy(struct mg_examination *examination)
{
    MG_AUTO_FREE char *python =
        examination->venv ? mg_text_format("%s/bin/python3", examination->venv) : mg_text_format("python3");
    /* From another directory, so that no file of the user's is taken for a module. */
    MG_AUTO_FREE char *output = mg_doctor_capture(MG_WORDS("env", "-C", "/", python, "-c", numpy_probe));
    if (output && strstr(output, "products: differ"))
        mg_doctor_report(
            examination, "numpy-threads",
            mg_text_format("the numpy of %s gives a different FP32 matrix product from run to run", python),
            mg_text_format("export OPENBLAS_NUM_THREADS=1, or install a numpy with another OpenBLAS"));
}

static void check_limit(struct mg_examination *examination, int resource, rlim_t least, const char *name,
                        char flag)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur >= least)
        return;
    mg_doctor_report(examination, "limits",
                     mg_text_format("the limit on %s, %llu, is too low for a GPU", name,
                                    (unsigned long long)limit.rlim_cur),
                     mg_text_format("ulimit -%c %s", flag, least == RLIM_INFINITY ? "unlimited" : "1024"));
}

static void check_shared_memory(struct mg_examination *examination)
{
    struct statvfs space;
    if (statvfs("/dev/shm", &space) != 0 || !space.f_blocks)
        return;
    unsigned long long free_mib = space.f_bavail * space.f_frsize >> 20;
    if (free_mib < LEAST_SHARED_MIB)
        mg_doctor_report(
            examination, "shared-memory",
            mg_text_format("/dev/shm has only %llu MiB free, which all nodes share. morgana keeps RCCL's "
                           "files out of it, but not those of MPI or of PyTorch's data loaders",
                           free_mib),
            mg_text_format(
                "start the container with --shm-size=16g, or `sudo mount -o remount,size=16G /dev/shm`"));
}

void mg_doctor_check_host(struct mg_examination *examination)
{
    const char *refusal = mg_wave_select_backend(NULL);
    if (refusal)
        mg_doctor_report(
            examination, "simd",
            mg_text_format("MORGANA_SIMD=%s cannot be used: %s", getenv("MORGANA_SIMD"), refusal),
            mg_text_format("unset MORGANA_SIMD"));
    /* A node's memory is one huge sparse file, and ROCr reserves terabytes of addresses. */
    check_limit(examination, RLIMIT_FSIZE, RLIM_INFINITY, "the size of a file", 'f');
    check_limit(examination, RLIMIT_AS, RLIM_INFINITY, "address space", 'v');
    check_limit(examination, RLIMIT_NOFILE, FEWEST_OPEN_FILES, "open files", 'n');
    check_shared_memory(examination);

    if (examination->installation_count)
        return;
    MG_AUTO_FREE char *install = mg_doctor_install_command(examination);
    if (!examination->sdk_root)
        mg_doctor_report(
            examination, "no-rocm", mg_text_format("no ROCm was found, and no SDK is installed"),
            mg_text_format("run `%s`, or name an environment that has ROCm with --venv", install));
    struct mg_error error;
    if (!mg_sdk_check_namespaces(&error))
        mg_doctor_report(examination, "user-namespaces",
                         mg_text_format("there is no ROCm outside the SDK, and the SDK cannot be entered"),
                         mg_text_format("%s", error.text));
}
