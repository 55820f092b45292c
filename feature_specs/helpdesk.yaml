# A real IT helpdesk's tickets; docs/benchmarks.md says where they come from.
# Copy this file next to the two tables, then: askahead run helpdesk.yaml --date 2016-05-22
name: helpdesk
task: suggest

data:
  # Columns: request_id, user_id, timestamp and intent. Every other column is a feature.
  requests: ./requests.parquet
  # Columns: user_id, timestamp and event.
  events: ./events.parquet
