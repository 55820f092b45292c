"""The command line of the SAM-BERT paper."""
