# demo.yaml with one bad change. It has the same name and store, so it trains the same bot.
name: demo
task: suggest
store: ./store

data:
  requests: ./requests
  events: ./events

gate:
  slices: [tier]

training:
  window_days: 3 # the change: the default is 90
