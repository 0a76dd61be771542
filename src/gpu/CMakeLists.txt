if(TARGET mg_wave)
    morgana_room(gpu USES base profile isa wave)
endif()
