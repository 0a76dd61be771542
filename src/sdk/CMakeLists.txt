morgana_module(sdk USES base isa)
target_link_libraries(mg_sdk PUBLIC ${JANSSON_LIBRARY})

file(GLOB headers CONFIGURE_DEPENDS headers/*)
morgana_embed(mg_sdk headers.inc ${headers})
