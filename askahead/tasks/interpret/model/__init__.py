"""The SAM-BERT network, and the encoders that it starts from."""
