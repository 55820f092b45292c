"""The HTTP server: both tasks' live models, the shops' chat, feedback and the staff page."""
