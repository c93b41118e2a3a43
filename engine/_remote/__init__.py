"""A Responder on other machines. NATS does the queueing, balancing, redelivery and deduplication."""
