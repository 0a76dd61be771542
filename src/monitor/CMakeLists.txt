morgana_module(monitor USES base isa check node gateway json)
