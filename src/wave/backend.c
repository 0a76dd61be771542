/* The choice of SIMD back end. */
#include "wave/backend.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "wave/host_cpu.h"
#include "wave/scalar/scalar.h"

const struct mg_backend *mg_wave_backend;

/* Best first. */
static const struct {
    const char *name;
    unsigned level; /* Of x86-64, as the build and the JIT compile it. */
    void (*bind)(struct mg_backend *);
} choices[] = {
    {"avx512", 4, mg_wave_bind_avx512},
    {"avx2", 3, mg_wave_bind_avx2},
    {"portable", 1, mg_wave_bind_portable},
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
    unsigned level = mg_cpu_level(mg_cpu_read_features());
    if (!name)
        name = getenv("MORGANA_SIMD");
    bool forced = name && *name;
    for (unsigned i = 0; i < MG_COUNT(choices); i++) {
        if (forced && strcmp(name, choices[i].name) != 0)
            continue;
        if (choices[i].level <= level) {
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
