"""Run ctxleft from a clone: python scripts/run.py [ctxleft arguments]"""

import sys

from environment import PYTHON, hand_over, prepare

prepare()
hand_over(PYTHON.with_stem("ctxleft"), *sys.argv[1:])
