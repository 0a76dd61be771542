morgana_module(performance USES base isa json finding counters monitor timeline)
target_link_libraries(mg_performance PRIVATE m)
