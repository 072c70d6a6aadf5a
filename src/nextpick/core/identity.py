"""What tells one fitted model from another."""

import uuid
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Identity:
    """Each fit and each update makes a new one. Saving and loading keep it."""

    model_id: str = field(default_factory=lambda: uuid.uuid4().hex[:12])
    trained_until: str | None = None  # the ISO time of the newest event learned, if the data has times
    simulated: bool = False
