"""Corpora, the models and the training loop. Use it through `emotone train`; every module here is private."""
