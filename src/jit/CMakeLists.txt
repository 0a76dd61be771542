morgana_module(jit USES base isa wave)
file(GLOB lockstep_sources CONFIGURE_DEPENDS lockstep/*.c)
target_sources(mg_jit PRIVATE ${lockstep_sources})

# Loops over the work-items of a workgroup must be vectorised.
set_source_files_properties(${lockstep_sources} PROPERTIES COMPILE_OPTIONS -O3)

set(prelude ${CMAKE_CURRENT_BINARY_DIR}/prelude.txt)
file(GLOB_RECURSE prelude_parts ../base/*.h ../isa/*.h ../isa/*.def ../wave/*.h ../wave/*.inc prelude/*.h lockstep/frame.h)
add_custom_command(
    OUTPUT ${prelude}
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/src -DHEADER=jit/prelude/prelude.h -DOUTPUT=${prelude}
            -P ${PROJECT_SOURCE_DIR}/cmake/JoinHeaders.cmake
    DEPENDS ${prelude_parts} ${PROJECT_SOURCE_DIR}/cmake/JoinHeaders.cmake
    VERBATIM)
target_sources(mg_jit PRIVATE ${prelude})
set_source_files_properties(compiler.c PROPERTIES
    OBJECT_DEPENDS ${prelude}
    COMPILE_DEFINITIONS MG_JIT_PRELUDE_FILE="${prelude}")
