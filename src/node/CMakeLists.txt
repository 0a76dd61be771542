morgana_room(node USES profile)
