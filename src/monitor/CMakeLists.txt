morgana_room(monitor USES base isa check node json)
