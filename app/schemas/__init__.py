"""The shape of every request, reply and stored document."""
