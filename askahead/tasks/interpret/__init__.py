"""The interpret task: what a turn of a chat means, by SAM-BERT (Fan et al., WSDM 2022)."""
