"""The formats whose messages name a schema in Confluent's Schema Registry."""
