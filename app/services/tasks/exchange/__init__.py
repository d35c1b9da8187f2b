"""Models on their way out, as JSON, SQL or ONNX, and on their way in."""
