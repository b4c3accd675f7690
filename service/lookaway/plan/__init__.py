"""`lookaway plan`: what withdrawal would gain, on paper."""
