"""What one part of an evaluation found."""

from dataclasses import dataclass, field

from emotone.train._evaluation.estimates import Table
from emotone.train._evaluation.subject import Answer


@dataclass
class Findings:
    tables: dict[str, Table] = field(default_factory=dict)
    replies: dict[str, list[Answer]] = field(default_factory=dict)
    confusion: dict[str, dict[str, int]] = field(default_factory=dict)
    """For each target, how often the judge read each emotion."""

    def __or__(self, other: "Findings") -> "Findings":
        return Findings(self.tables | other.tables, self.replies | other.replies, self.confusion | other.confusion)
