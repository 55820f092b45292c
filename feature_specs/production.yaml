# A bot whose logs and models are on S3, with the keys that are most often set.
name: shop
task: suggest
store: s3://my-bucket/askahead
timezone: Europe/Berlin # days begin and end in this time zone

data:
  requests: s3://my-bucket/logs/requests/
  events: s3://my-bucket/logs/events/*.jsonl.gz

columns: # askahead's column name: your column name
  user_id: customer
  intent: category
  events.timestamp: happened_at # for one table only

features:
  ignore: [resolved_by] # filled in after the request, so it would leak the label
  categorical: [app_version] # so that 1.10 is not read as the number 1.1
  multi_valued: [tags] # cells such as gift|express

training:
  window_days: 60

gate:
  slices: [country, channel]
  floors: { hr@6: 0.5 }

serving:
  database: postgresql://askahead@db.internal/askahead # the password comes from PGPASSWORD

cluster: # see docs/deployment.md
  registry: registry.example/bots
  resources:
    train: { cpu: 8, memory_gb: 32 }
