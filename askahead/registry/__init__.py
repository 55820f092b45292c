"""The model store: its versions, its runs, and the changes to what is live."""
