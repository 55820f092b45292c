# The demo's bot, with its models in the MinIO and its log in the PostgreSQL of containers/compose.yaml.
name: demo
task: suggest
store: s3://askahead/models

data: # `make demo` writes these
  requests: ../askahead-demo/requests
  events: ../askahead-demo/events

serving:
  database: postgresql://askahead@127.0.0.1/askahead # the password comes from PGPASSWORD
