morgana_module(doctor USES base isa wave bundle node sdk)
