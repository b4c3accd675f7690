"""Withdrawal imitated in `transformers` with attention masks. Shares no code with the engine."""
