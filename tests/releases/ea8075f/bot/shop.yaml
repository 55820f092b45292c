name: shop
task: suggest
store: models
data: {requests: requests, events: events}
model: {embedding_size: 16, hidden_sizes: [32], min_steps_per_epoch: 40}
gate: {slices: [tier], min_rows: 50}
retention: {versions: 1}
