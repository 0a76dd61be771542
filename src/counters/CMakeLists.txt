morgana_module(counters USES base profile isa wave finding check journal)
