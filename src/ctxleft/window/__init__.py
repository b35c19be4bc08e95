"""Turn events into parts, a reading and a forecast, with no I/O."""
