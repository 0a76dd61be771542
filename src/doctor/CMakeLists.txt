morgana_module(doctor USES base isa wave node sdk)
