"""Math tutoring: solutions, hints and marks."""
