"""`lookaway bench`: ours and the peers in turn, on the same work."""
