# The library through which the instruction tests drive the interpreter.
add_library(wave_runner MODULE wave_runner.c)
target_link_libraries(wave_runner PRIVATE mg_jit)
add_dependencies(tests wave_runner)

# The same for whole workgroups, in lockstep.
add_library(group_runner MODULE group_runner.c)
target_link_libraries(group_runner PRIVATE mg_jit)
add_dependencies(tests group_runner)
