morgana_module(isa USES base)

# Apart from the module, so that libmorgana.so does not come to need zstd.
add_library(mg_isa_unpack STATIC unpack/fat_binary.c unpack/unpack.c)
target_link_libraries(mg_isa_unpack PUBLIC mg_isa PRIVATE ${ZSTD_LIBRARY})
