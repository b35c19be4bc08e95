"""The records that other programs may rely on."""

import msgspec

from ctxleft.analysis.count.request import RequestCount
from ctxleft.analysis.diff import Diff
from ctxleft.analysis.overview.listing import Sessions
from ctxleft.analysis.probe.prober import Probe
from ctxleft.analysis.session.snapshot import Snapshot
from ctxleft.analysis.timeline import Timeline
from ctxleft.analysis.trim.trimmer import Trim
from ctxleft.views.protocol import ThreadTokenUsageAdditions
from ctxleft.views.status import Status

# Each command that takes --json, and the record that it prints.
DOCUMENTS: dict[str, type[msgspec.Struct]] = {
    "show": Snapshot,
    "timeline": Timeline,
    "count": RequestCount,
    "sessions": Sessions,
    "probe": Probe,
    "diff": Diff,
    "trim": Trim,
    "status": Status,
}

PROTOCOL = (ThreadTokenUsageAdditions,)
