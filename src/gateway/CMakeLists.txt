morgana_module(gateway USES nic)
