//! What is particular to RabbitMQ.
