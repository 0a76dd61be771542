morgana_room(journal USES base wave check)
