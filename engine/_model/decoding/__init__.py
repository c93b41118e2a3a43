"""The default family of generators: one batch over a fused decoder, shared by all conversations."""
