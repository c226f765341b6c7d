"""Torch parts that learners and backends share."""
