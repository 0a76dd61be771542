morgana_module(json USES base)
target_link_libraries(mg_json PUBLIC ${JANSSON_LIBRARY})
