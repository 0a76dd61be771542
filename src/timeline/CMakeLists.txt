morgana_room(timeline USES base profile journal json monitor)
