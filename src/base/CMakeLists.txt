morgana_room(base)
