"""Count streams with too many distinct keys to count exactly, in fixed memory and with bounds on every answer."""

from countmin.errors import FormatError, IncompatibleSketchError
from countmin.sketches.base import Sketch
from countmin.sketches.count_min import CountMinSketch, Estimate
from countmin.sketches.count_sketch import CountSketch
from countmin.sketches.misra_gries import MisraGries
from countmin.sketches.prefix import PrefixSketch
from countmin.sketches.range import Range, RangeSketch
from countmin.sketches.ranking import Entry, Ranking
from countmin.sketches.topk import TopK
from countmin.trending.spikes import Spike
from countmin.trending.window import Point, Trending

__version__ = "0.1.0"
__all__ = [
    "CountMinSketch",
    "CountSketch",
    "Entry",
    "Estimate",
    "FormatError",
    "IncompatibleSketchError",
    "MisraGries",
    "Point",
    "PrefixSketch",
    "Range",
    "RangeSketch",
    "Ranking",
    "Sketch",
    "Spike",
    "TopK",
    "Trending",
    "from_bytes",
    "load",
]

load = Sketch.load
from_bytes = Sketch.from_bytes
