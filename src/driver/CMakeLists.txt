morgana_room(driver USES node)
