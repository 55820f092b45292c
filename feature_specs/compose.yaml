# The demo's bot, using the services in containers/compose.yaml: MinIO for its models, and
# PostgreSQL for its log.
name: demo
task: suggest
store: s3://askahead/models

data: # `make demo` writes these
  requests: ../askahead-demo/requests
  events: ../askahead-demo/events

serving:
  database: postgresql://askahead@127.0.0.1/askahead # the password comes from PGPASSWORD
