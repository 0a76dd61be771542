morgana_room(doctor USES base isa wave node sdk)
