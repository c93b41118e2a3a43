"""Bundles, and the networks in them as onnxruntime runs them."""
