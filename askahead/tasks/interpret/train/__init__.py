"""Pre-trains, fine-tunes and exports SAM-BERT."""
