# The library through which the instruction tests drive the interpreter.
add_library(wave_runner MODULE wave_runner.c)
target_link_libraries(wave_runner PRIVATE mg_jit)
add_dependencies(tests wave_runner)
