morgana_room(isa USES base)
