"""What withdrawal is checked with: random checkpoints, and the masked reference."""
