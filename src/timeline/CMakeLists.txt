morgana_module(timeline USES base profile journal counters json monitor)
