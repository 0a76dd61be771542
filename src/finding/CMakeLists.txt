morgana_module(finding USES base isa wave python)
