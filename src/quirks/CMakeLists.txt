# What exists only because of how ROCm is written. Each header gives the cause, the versions and the test.
morgana_module(quirks USES node)
