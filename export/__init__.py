"""Turns trained weights into a bundle of ONNX graphs. Use it through `emotone export`; every module here is private."""
