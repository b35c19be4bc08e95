"""The percentage and its baseline: arithmetic and records, with no I/O and no tokenizer."""
