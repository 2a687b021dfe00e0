"""The daemon's side of Kafka: consuming, transactions, state and model exchange."""
