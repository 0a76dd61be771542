morgana_module(journal USES base wave link)
