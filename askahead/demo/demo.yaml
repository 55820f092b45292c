# The spec of `askahead demo`: a simulated shop's bot.
# Relative paths start at this file's folder. docs/spec.md lists every key.
name: demo
task: suggest # what will this user ask, before they type?
store: ./store # models, run records and reports; or s3://bucket/prefix

data:
  requests: ./requests # a file, a folder of daily files, a pattern or an s3:// prefix
  events: ./events # optional: what users did before they asked

gate:
  slices: [tier] # no tier of customers may get significantly worse suggestions
