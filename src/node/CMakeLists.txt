morgana_module(node USES profile isa)

# For the daemon only: libmorgana.so takes no object that calls it.
target_link_libraries(mg_node PRIVATE ${ZSTD_LIBRARY})
