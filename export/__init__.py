"""Turns trained weights into a bundle of ONNX graphs. Use it through `emotone export`.

These names are all that `emotone.bot` may use of it. They can change in any release.
"""

from typing import TYPE_CHECKING

from emotone.engine import lazy_names

__all__ = [  # noqa: RUF022
    "RUNS", "ShippedModels", "built_finder", "built_readers", "open_extractor", "export_run",
]  # fmt: skip

# Some load PyTorch, which serving never needs, so each is imported on its first use.
if TYPE_CHECKING:
    from emotone.export._export import export_run
    from emotone.export._shipped import RUNS, ShippedModels, built_finder, built_readers, open_extractor
else:
    __getattr__ = lazy_names(__name__, {
        "_export": ["export_run"],
        "_shipped": ["RUNS", "ShippedModels", "built_finder", "built_readers", "open_extractor"],
    })  # fmt: skip
