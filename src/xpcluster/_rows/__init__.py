"""Where the rows live. Algorithms see only `Rows`, so each serves every kind of storage."""

from xpcluster._rows.base import Rows, State
from xpcluster._rows.resident import ResidentRows

__all__ = ["ResidentRows", "Rows", "State"]
