"""Tables: formats in and out, column typing and the encoder."""
