"""Where the data that ships with the product is."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel holds the two folders inside the package; a checkout has them beside it.
_ROOT = _PACKAGE if (_PACKAGE / "ToolSchema").is_dir() else _PACKAGE.parent

TOOL_SCHEMA = _ROOT / "ToolSchema"
SCENARIOS = _ROOT / "scenarios"
POLICIES = SCENARIOS / "policies"
