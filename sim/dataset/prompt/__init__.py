"""What a model is shown and how its answer is read: the same for a dataset row and for a model in the loop."""

from sim.dataset.prompt.answers import Answer, parse_answer
from sim.dataset.prompt.declarations import STATUS_TOOL, declaration, status_declaration, status_of
from sim.dataset.prompt.options import PromptOptions
from sim.dataset.prompt.prompter import Prompt, Prompter
from sim.dataset.prompt.turns import calling, turn

__all__ = [
    "STATUS_TOOL",
    "Answer",
    "Prompt",
    "PromptOptions",
    "Prompter",
    "calling",
    "declaration",
    "parse_answer",
    "status_declaration",
    "status_of",
    "turn",
]
