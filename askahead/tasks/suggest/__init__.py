"""The suggest task: predicts what a user will ask before they type, with aDMSCN (CIKM 2020)."""
