/* Fills in a back end from all of its families. */
#include "wave/handlers/families.h"

void BACKEND_SYMBOL(mg_wave_bind)(struct mg_backend *backend)
{
    BACKEND_SYMBOL(mg_wave_bind_integer)(backend);
    BACKEND_SYMBOL(mg_wave_bind_saturating)(backend);
    BACKEND_SYMBOL(mg_wave_bind_float)(backend);
    BACKEND_SYMBOL(mg_wave_bind_double)(backend);
    BACKEND_SYMBOL(mg_wave_bind_half)(backend);
    BACKEND_SYMBOL(mg_wave_bind_compare)(backend);
    BACKEND_SYMBOL(mg_wave_bind_lanes)(backend);
    BACKEND_SYMBOL(mg_wave_bind_convert)(backend);
    BACKEND_SYMBOL(mg_wave_bind_matrix)(backend);
    BACKEND_SYMBOL(mg_wave_bind_wmma)(backend);
    BACKEND_SYMBOL(mg_wave_bind_modifiers)(backend);
    BACKEND_SYMBOL(mg_wave_bind_memory)(backend);
}
