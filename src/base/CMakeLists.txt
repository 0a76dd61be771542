morgana_module(base)
