morgana_module(link USES finding)
