"""A seeded fault run: consumers, Redis and Kafka fail under load, and the index must still equal a naive oracle.

The seed fixes the events and the sequence of faults. Where in the stream each fault lands depends on timing.
"""
