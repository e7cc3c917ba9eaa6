"""Other people's weights in, ONNX out."""
