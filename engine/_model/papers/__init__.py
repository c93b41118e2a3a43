"""The papers' own generators: EP-Bot's, and the CVAE paper's encoder and decoder."""
