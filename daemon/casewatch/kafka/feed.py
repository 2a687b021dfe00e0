"""The former name of `casewatch.kafka.reader`."""

from casewatch.kafka.reader import PartitionReader, Record

Feed = PartitionReader
__all__ = ["Feed", "Record"]
