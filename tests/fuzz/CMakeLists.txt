# Each file in targets/ becomes a seeded property test and, for `make fuzz`, a program of libFuzzer's.
add_library(fuzz_support STATIC support.c nic_rig.c)
target_include_directories(fuzz_support PUBLIC .)
target_link_libraries(fuzz_support PUBLIC unit_support mg_isa_unpack test_basis)

add_library(fuzz_entry OBJECT libfuzzer.c)
target_link_libraries(fuzz_entry PUBLIC fuzz_support)
add_custom_target(fuzzers)

file(GLOB targets CONFIGURE_DEPENDS targets/*.c)
foreach(source ${targets})
    get_filename_component(name ${source} NAME_WE)
    morgana_test_program(seeded_${name} seeded.c ${source})
    target_link_libraries(seeded_${name} PRIVATE fuzz_support)
    add_test(NAME seeded_${name} COMMAND seeded_${name})

    if(MORGANA_FUZZ)
        add_executable(fuzz_${name} ${source})
        target_link_libraries(fuzz_${name} PRIVATE fuzz_entry -fsanitize=fuzzer)
        add_dependencies(fuzzers fuzz_${name})
    endif()
endforeach()
