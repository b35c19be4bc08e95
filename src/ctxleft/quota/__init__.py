"""An account's limits: readings in; windows and a forecast out. No I/O."""
