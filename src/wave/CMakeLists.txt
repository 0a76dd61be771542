morgana_module(wave USES base isa)

file(GLOB shared_sources CONFIGURE_DEPENDS image/*.c lower/*.c scalar/*.c weak/*.c)
target_sources(mg_wave PRIVATE ${shared_sources})

# Every back end must give the same bits, and libmorgana.so has no libm to set errno.
set(exact_arithmetic -ffp-contract=off -fno-math-errno -fno-stack-protector)
target_compile_options(mg_wave PRIVATE ${exact_arithmetic})

file(GLOB handler_sources CONFIGURE_DEPENDS handlers/*.c)
function(morgana_backend name architecture)
    string(TOUPPER ${name} upper)
    add_library(mg_wave_${name} OBJECT ${handler_sources})
    target_include_directories(mg_wave_${name} PRIVATE $<TARGET_PROPERTY:mg_wave,INCLUDE_DIRECTORIES>)
    target_compile_definitions(mg_wave_${name} PRIVATE MG_BACKEND_${upper})
    target_compile_options(mg_wave_${name} PRIVATE -march=${architecture} ${exact_arithmetic})
    if(MORGANA_SANITIZE STREQUAL thread) # Waves poll with plain loads, and their races are their program's.
        target_compile_options(mg_wave_${name} PRIVATE -fno-sanitize=thread)
    endif()
    target_sources(mg_wave PRIVATE $<TARGET_OBJECTS:mg_wave_${name}>)
endfunction()

morgana_backend(avx512 x86-64-v4)
morgana_backend(avx2 x86-64-v3)
morgana_backend(portable x86-64)
