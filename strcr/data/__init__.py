"""Sets of crops: from LMDB, from the word generator, cached or streamed."""
