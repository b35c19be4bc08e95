"""This layer turns events into parts, a reading and a forecast. It does no I/O."""
