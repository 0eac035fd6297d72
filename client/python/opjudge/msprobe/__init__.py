"""What a training script imported from `msprobe.pytorch`."""

from opjudge.msprobe._debugger import PrecisionDebugger, module_dump, module_dump_end, seed_all

__all__ = ["PrecisionDebugger", "module_dump", "module_dump_end", "seed_all"]
