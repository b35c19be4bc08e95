"""Works out the percentage and its baseline, with no I/O and no tokenizer."""
