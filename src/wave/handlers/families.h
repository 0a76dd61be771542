/* Each file of handlers fills in its part of the back end that it was compiled for. */
#pragma once

#include "wave/handlers/slices.h"

void BACKEND_SYMBOL(mg_wave_bind_integer)(struct mg_backend *backend);
void BACKEND_SYMBOL(mg_wave_bind_saturating)(struct mg_backend *backend);
void BACKEND_SYMBOL(mg_wave_bind_float)(struct mg_backend *backend);
void BACKEND_SYMBOL(mg_wave_bind_double)(struct mg_backend *backend);
void BACKEND_SYMBOL(mg_wave_bind_half)(struct mg_backend *backend);
void BACKEND_SYMBOL(mg_wave_bind_compare)(struct mg_backend *backend);
void BACKEND_SYMBOL(mg_wave_bind_lanes)(struct mg_backend *backend);
void BACKEND_SYMBOL(mg_wave_bind_convert)(struct mg_backend *backend);
void BACKEND_SYMBOL(mg_wave_bind_matrix)(struct mg_backend *backend);
void BACKEND_SYMBOL(mg_wave_bind_wmma)(struct mg_backend *backend);
void BACKEND_SYMBOL(mg_wave_bind_modifiers)(struct mg_backend *backend);
void BACKEND_SYMBOL(mg_wave_bind_memory)(struct mg_backend *backend);
