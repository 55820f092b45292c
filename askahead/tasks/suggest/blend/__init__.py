"""Fresh counts of the intents, and the small network that blends them with aDMSCN's scores."""
