# The chat half of `askahead demo`: simulated conversations, and a model small enough for seconds.
# feature_specs/chat.yaml is the one to start from.
name: demo-chat
task: interpret # what does this turn of the chat mean, or is it UNK?
store: ./store

data:
  turns: ./turns

model:
  preset: tiny # trained from scratch, so that nothing is downloaded
