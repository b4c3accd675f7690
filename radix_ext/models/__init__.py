"""What single model families need beyond their profiles."""
