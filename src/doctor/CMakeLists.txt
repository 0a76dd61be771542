morgana_room(doctor USES base isa_unpack wave node sdk)
