# Each file in targets/ becomes a seeded property test.
add_library(fuzz_support STATIC support.c)
target_include_directories(fuzz_support PUBLIC .)
target_link_libraries(fuzz_support PUBLIC unit_support mg_isa_unpack test_basis)

file(GLOB targets CONFIGURE_DEPENDS targets/*.c)
foreach(source ${targets})
    get_filename_component(name ${source} NAME_WE)
    morgana_test_program(seeded_${name} seeded.c ${source})
    target_link_libraries(seeded_${name} PRIVATE fuzz_support)
    add_test(NAME seeded_${name} COMMAND seeded_${name})
endforeach()
