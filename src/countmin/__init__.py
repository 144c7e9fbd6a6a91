"""Count streams with too many distinct keys to count exactly, in fixed memory and with bounds on every answer."""

import importlib
from typing import TYPE_CHECKING

from countmin.errors import FormatError, IncompatibleSketchError, InputError, OptionError
from countmin.rules import Rules
from countmin.sketches.base import Sketch
from countmin.sketches.ruled import Found

if TYPE_CHECKING:
    from countmin.client.client import Client
    from countmin.client.connection import ServiceError
    from countmin.history.history import History
    from countmin.limiter.limiter import Limiter, Verdict
    from countmin.pipeline.distinct_groups import DistinctGroup, distinct_by_group
    from countmin.pipeline.filtering.choice import Filtered
    from countmin.pipeline.filtering.run import filter_rows
    from countmin.pipeline.frequent import frequent, mask
    from countmin.pipeline.networks import heavy_networks
    from countmin.pipeline.replay import replay, replay_spikes, replay_surges
    from countmin.pipeline.rows import Rows, read
    from countmin.sketches.changes import Change, Changes
    from countmin.sketches.count_min import CountMinSketch, Estimate
    from countmin.sketches.count_sketch import CountSketch
    from countmin.sketches.distinct import DistinctEntry, DistinctRanking, TopDistinct
    from countmin.sketches.groups import TopGroups
    from countmin.sketches.misra_gries import MisraGries
    from countmin.sketches.prefix import PrefixSketch
    from countmin.sketches.range import Range, RangeSketch
    from countmin.sketches.ranking import Entry, RankedPoint, Ranking
    from countmin.sketches.tabular import Dated
    from countmin.sketches.topk import TopK
    from countmin.timeline.results import KeyCounts, Point, Rankings, Series
    from countmin.trending.alarms import Alarms, Ending
    from countmin.trending.rising import Riser
    from countmin.trending.spikes import Spike
    from countmin.trending.surges import Surge
    from countmin.trending.trending import Trending

__version__ = "0.4.0"
__all__ = [
    "Alarms",
    "Change",
    "Changes",
    "Client",
    "CountMinSketch",
    "CountSketch",
    "Dated",
    "DistinctEntry",
    "DistinctGroup",
    "DistinctRanking",
    "Ending",
    "Entry",
    "Estimate",
    "Filtered",
    "FormatError",
    "Found",
    "History",
    "IncompatibleSketchError",
    "InputError",
    "KeyCounts",
    "Limiter",
    "MisraGries",
    "OptionError",
    "Point",
    "PrefixSketch",
    "Range",
    "RangeSketch",
    "RankedPoint",
    "Ranking",
    "Rankings",
    "Riser",
    "Rows",
    "Rules",
    "Series",
    "ServiceError",
    "Sketch",
    "Spike",
    "Surge",
    "TopDistinct",
    "TopGroups",
    "TopK",
    "Trending",
    "Verdict",
    "distinct_by_group",
    "filter_rows",
    "frequent",
    "from_bytes",
    "heavy_networks",
    "load",
    "mask",
    "read",
    "replay",
    "replay_spikes",
    "replay_surges",
]

load = Sketch.load
from_bytes = Sketch.from_bytes

# Each is imported when it is first asked for, so that a program starts with only what it uses.
_NAMES_IN = {
    "countmin.client.client": ["Client"],
    "countmin.client.connection": ["ServiceError"],
    "countmin.history.history": ["History"],
    "countmin.limiter.limiter": ["Limiter", "Verdict"],
    "countmin.pipeline.distinct_groups": ["DistinctGroup", "distinct_by_group"],
    "countmin.pipeline.filtering.choice": ["Filtered"],
    "countmin.pipeline.filtering.run": ["filter_rows"],
    "countmin.pipeline.frequent": ["frequent", "mask"],
    "countmin.pipeline.networks": ["heavy_networks"],
    "countmin.pipeline.replay": ["replay", "replay_spikes", "replay_surges"],
    "countmin.pipeline.rows": ["Rows", "read"],
    "countmin.sketches.changes": ["Change", "Changes"],
    "countmin.sketches.count_min": ["CountMinSketch", "Estimate"],
    "countmin.sketches.count_sketch": ["CountSketch"],
    "countmin.sketches.distinct": ["DistinctEntry", "DistinctRanking", "TopDistinct"],
    "countmin.sketches.groups": ["TopGroups"],
    "countmin.sketches.misra_gries": ["MisraGries"],
    "countmin.sketches.prefix": ["PrefixSketch"],
    "countmin.sketches.range": ["Range", "RangeSketch"],
    "countmin.sketches.ranking": ["Entry", "RankedPoint", "Ranking"],
    "countmin.sketches.tabular": ["Dated"],
    "countmin.sketches.topk": ["TopK"],
    "countmin.timeline.results": ["KeyCounts", "Point", "Rankings", "Series"],
    "countmin.trending.alarms": ["Alarms", "Ending"],
    "countmin.trending.rising": ["Riser"],
    "countmin.trending.spikes": ["Spike"],
    "countmin.trending.surges": ["Surge"],
    "countmin.trending.trending": ["Trending"],
}
_MODULE_OF = {name: module for module, names in _NAMES_IN.items() for name in names}

if not TYPE_CHECKING:  # a type checker would take any misspelt name for one of these

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'countmin' has no attribute {name!r}")
        globals()[name] = value = getattr(importlib.import_module(_MODULE_OF[name]), name)
        return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
