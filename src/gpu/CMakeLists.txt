morgana_room(gpu USES base profile isa wave jit check journal)
