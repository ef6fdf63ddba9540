"""Tracks who can read or write the values of a Matrix."""

from dataclasses import dataclass
from typing import Any


@dataclass(slots=True, eq=False)
class ValueState:
    """The state of one Matrix's values. All fields but `is_owned` are for sparsa.torch.

    The fields are plain attributes, because code traced by torch.compile can read attributes but cannot call the core.
    """

    byte_count: int
    # Whether only the matrix and its views use the values, so that `update_values` may write them in place.
    is_owned: bool = False
    # Whether a write can occur without notice. If so, a backward pass needs a copy of the values.
    may_change: bool = True
    # Whether a pending backward pass may look the values up by the matrix's current key.
    is_key_in_use: bool = False
    # A Matrix with a copy of the earlier values, registered under the previous key. This reference keeps it alive.
    snapshot: Any = None
    # The PyTorch tensor whose memory the values share, if there is one.
    shared_tensor: Any = None
