morgana_module(gpu USES base profile isa wave jit check inject rccl journal counters)
