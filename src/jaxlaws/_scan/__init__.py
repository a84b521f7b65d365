"""Works out how to call each function of a module: from the catalogue, or by guessing."""
