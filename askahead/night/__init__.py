"""One run of the pipeline: its launch, its progress and its record."""
