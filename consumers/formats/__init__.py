"""Decode Kafka records into events."""

from consumers.formats.debezium import UNAVAILABLE_MARKER, TruncateError
from consumers.formats.decoders import FORMATS, TRUNCATE_POLICIES, Decoder, decoder

__all__ = ["FORMATS", "TRUNCATE_POLICIES", "UNAVAILABLE_MARKER", "Decoder", "TruncateError", "decoder"]
