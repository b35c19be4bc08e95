"""A footer has other sessions' limits read in this process, so that no poll waits on the work."""

import sys

from ctxleft.index.index import Index
from ctxleft.queries.gauge import Gauge

if __name__ == "__main__":
    index = Index(needs_settings=False)
    Gauge(index.latest(sys.argv[1])).look(index)
