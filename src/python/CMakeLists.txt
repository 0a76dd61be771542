morgana_module(python USES base)
