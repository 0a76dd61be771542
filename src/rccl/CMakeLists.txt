morgana_module(rccl USES link check inject)
