morgana_module(node USES profile check bundle)
