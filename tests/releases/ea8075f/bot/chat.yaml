name: chat
task: interpret
store: models
data: {turns: turns}
model:
  preset: tiny
  size: {embedding_size: 16, hidden_size: 24}
  pretraining: {epochs: 1}
  learning_rate: 0.004
training: {epochs: 6}
retention: {versions: 1}
