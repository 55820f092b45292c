# A bot that must understand each turn of a chat. Only `name`, `task` and `data` are needed.
# Relative paths start at this file's folder. docs/spec.md lists every key.
name: chat
task: interpret
store: ./store # models, run records and reports; or s3://bucket/prefix

data:
  turns: # one place, or a list of them
    - ./logs # text and intent; optionally conversation_id, turn, role and timestamp
    - ./data/nlu.yml # Rasa's examples. Rows with no timestamp never grow old.

columns:
  text: message # our name: yours

model:
  # auto downloads an English or a multilingual MiniLM once, going by the language of your chats.
  # With no network, give a folder that holds a BERT, or `scratch` to pre-train on your own chats.
  encoder: auto

gate:
  slices: [shop_id] # no shop may get significantly worse answers
  floors: { accuracy: 0.85 } # and nothing below this ships
