"""The interpret task: finds the intent of a chat turn, with SAM-BERT (Fan et al., WSDM 2022)."""
