morgana_module(node USES profile bundle)
