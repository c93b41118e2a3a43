"""Runs a bundle with onnxruntime."""
