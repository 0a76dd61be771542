morgana_module(inject USES link)
