morgana_module(timeline USES base profile journal json monitor)
