"""What an output folder holds."""

JSONL, CSV, REPORT = OUTPUTS = ("results.jsonl", "results.csv", "report.html")
STATE_FOLDER = ".lookaway"
"""What a later run resumes from."""
CHECKPOINTS = "checkpoints"
"""Those of a training run, until it ends."""
