"""Win rates with intervals, on deals that no training has seen."""

from kortspil.evaluation.adhoc_results import AdHoc
from kortspil.evaluation.comparison import Comparison, compare
from kortspil.evaluation.cooperation import Crossplay, crossplay
from kortspil.evaluation.ratings import Tournament, tournament
from kortspil.evaluation.records import Record, read_records
from kortspil.evaluation.results import Evaluation
from kortspil.evaluation.teamwork import adhoc
from kortspil.evaluation.win_rate import evaluate

__all__ = [
    "AdHoc",
    "Comparison",
    "Crossplay",
    "Evaluation",
    "Record",
    "Tournament",
    "adhoc",
    "compare",
    "crossplay",
    "evaluate",
    "read_records",
    "tournament",
]
