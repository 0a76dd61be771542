/* The engine that compiles hot GPU code to native code, by way of C and the host's compiler. */
#pragma once

/* Chooses the engine: "auto", "interp", "jit", or NULL for MORGANA_ENGINE and else "auto". "jit" compiles
 * everything before it first runs, and is for testing. Call it after choosing the SIMD back end, while no
 * wave runs. Returns NULL, or why the choice is no good. */
const char *mg_jit_select_engine(const char *name);

/* Once in a process that runs kernels. Under "auto", starts to compile what earlier runs of this program left
 * undone. */
void mg_jit_start(void);

/* Makes compiled code keep the registers that nothing reads before s_endpgm, for a test to look at. */
void mg_jit_keep_final_registers(void);
