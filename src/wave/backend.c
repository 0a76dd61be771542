/* The choice of SIMD back end. */
#include "wave/backend.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "wave/scalar/scalar.h"

const struct mg_backend *mg_wave_backend;

/* Every CPU with AVX2 and FMA has the rest of x86-64-v3. */
static bool has_avx2(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
}

static bool has_avx512(void)
{
    return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}

/* Best first. */
static const struct {
    const char *name;
    bool (*is_supported)(void);
    void (*bind)(struct mg_backend *);
} choices[] = {
    {"avx512", has_avx512, mg_wave_bind_avx512},
    {"avx2", has_avx2, mg_wave_bind_avx2},
    {"portable", NULL, mg_wave_bind_portable},
};

static const struct mg_backend *bound(unsigned index)
{
    static struct mg_backend backends[MG_COUNT(choices)];
    struct mg_backend *backend = &backends[index];
    if (!backend->name) {
        backend->name = choices[index].name;
        backend->index = index;
        mg_wave_bind_scalar(backend);
        mg_wave_bind_control(backend);
        mg_wave_bind_atomics(backend);
        mg_wave_bind_lds(backend);
        choices[index].bind(backend);
    }
    return backend;
}

const char *mg_wave_select_backend(const char *name)
{
    __builtin_cpu_init();
    if (!name)
        name = getenv("MORGANA_SIMD");
    bool forced = name && *name;
    for (unsigned i = 0; i < MG_COUNT(choices); i++) {
        if (forced && strcmp(name, choices[i].name) != 0)
            continue;
        if (!choices[i].is_supported || choices[i].is_supported()) {
            mg_wave_backend = bound(i);
            return NULL;
        }
        if (forced)
            return "this CPU lacks its instructions; portable runs everywhere";
    }
    return "the choices are avx512, avx2 and portable";
}

const char *mg_wave_backend_name(void)
{
    return mg_wave_backend ? mg_wave_backend->name : "none";
}
