"""`lookaway distill`: the TVC paper's data pipeline."""
