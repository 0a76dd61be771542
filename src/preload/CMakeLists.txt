# libmorgana.so, which exports only what it interposes and needs no library but libc.
morgana_module(preload USES driver nic)
# Fortified headers define some of the interposed names themselves.
target_compile_options(mg_preload PRIVATE -U_FORTIFY_SOURCE -fno-delete-null-pointer-checks)

add_library(morgana_preload SHARED $<TARGET_OBJECTS:mg_preload>)
set_target_properties(morgana_preload PROPERTIES OUTPUT_NAME morgana LINKER_LANGUAGE C)
target_link_libraries(morgana_preload PRIVATE mg_nic)
target_link_options(morgana_preload PRIVATE LINKER:--as-needed,--exclude-libs,ALL,-z,defs,-z,now,-z,nodelete)
