morgana_module(sdk USES base)
target_link_libraries(mg_sdk PUBLIC ${JANSSON_LIBRARY})
