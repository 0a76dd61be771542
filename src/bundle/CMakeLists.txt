morgana_module(bundle USES profile isa)

# For the daemon and the command only: libmorgana.so takes no object that calls it.
target_link_libraries(mg_bundle PRIVATE ${ZSTD_LIBRARY})
