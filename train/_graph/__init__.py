"""PolarisX: a knowledge graph that starts from ConceptNet and grows from text."""
