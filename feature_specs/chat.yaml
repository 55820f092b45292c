# A bot that must understand each turn of a chat. Only `name`, `task` and `data` are needed.
# Relative paths start at this file's folder. docs/spec.md lists every key.
name: chat
task: interpret
store: ./store # models, run records and reports; or s3://bucket/prefix

data:
  turns: # one location, or a list of them
    - ./logs # text and intent; optionally conversation_id, turn, role and timestamp
    - ./data/nlu.yml # Rasa's examples. Rows with no timestamp never leave the training window.

columns:
  text: message # askahead's column name: your column name

model:
  # auto downloads an English or a multilingual MiniLM once, depending on the language of your chats.
  # With no network, give a folder that holds a BERT, or `scratch` to pre-train on your own chats.
  encoder: auto

gate:
  slices: [shop_id] # reject a candidate that is significantly worse for any shop
  floors: { accuracy: 0.85 } # reject a candidate whose accuracy is below this
