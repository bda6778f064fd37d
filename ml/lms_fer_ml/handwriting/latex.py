"""The math model's LaTeX subset: canonical tokenization, and the grammar of valid next tokens.

A token is a symbol, or a structural element such as `^ {` or `} {`.
"""

import dataclasses
import re
from collections import deque
from collections.abc import Iterator
from typing import Self

from lms_fer_ml.errors import InputError

END = ""
SUPERSCRIPT = "^ {"
SUBSCRIPT = "_ {"
CLOSE = "}"
NEXT_ARGUMENT = "} {"
CLOSE_ROOT_INDEX = "] {"
CLOSING_TOKEN_BY_OPENING = {
    SUPERSCRIPT: CLOSE,
    SUBSCRIPT: CLOSE,
    r"\frac {": NEXT_ARGUMENT,
    r"\sqrt {": CLOSE,
    r"\sqrt [": CLOSE_ROOT_INDEX,
    NEXT_ARGUMENT: CLOSE,
    CLOSE_ROOT_INDEX: CLOSE,
}
CLOSING_TOKENS = (CLOSE, NEXT_ARGUMENT, CLOSE_ROOT_INDEX)
STRUCTURE_TOKENS = (END, CLOSE, *CLOSING_TOKEN_BY_OPENING)
MAX_NESTING_DEPTH = 20

TOKEN_PATTERN = re.compile(r"\\[a-zA-Z]+|\\.|\S", re.DOTALL)
LAYOUT_TOKENS = {
    *(r"\left", r"\right", r"\big", r"\Big", r"\limits", r"\displaystyle", r"\mbox", r"\mathrm"),
    *(r"\,", r"\;", r"\!", r"\ ", r"\quad", "~", "$"),
}
TOKEN_ALIASES = {
    r"\le": r"\leq",
    r"\ge": r"\geq",
    r"\ne": r"\neq",
    r"\lt": "<",
    r"\gt": ">",
    r"\to": r"\rightarrow",
    r"\dots": r"\ldots",
    r"\dfrac": r"\frac",
    r"\tfrac": r"\frac",
    r"\lbrack": "[",
    r"\rbrack": "]",
}


def tokenize_latex(formula: str) -> list[str]:
    """Return the canonical tokens of `formula`, or raise InputError on a syntax error."""
    tokens = (TOKEN_ALIASES.get(token, token) for token in TOKEN_PATTERN.findall(formula))
    content_tokens = deque(token for token in tokens if token not in LAYOUT_TOKENS)
    return list(parse_sequence(content_tokens, None, 0))


def parse_sequence(tokens: deque[str], closing_token: str | None, depth: int) -> Iterator[str]:
    while tokens:
        if tokens[0] == closing_token:
            tokens.popleft()
            return
        yield from parse_atom(tokens, depth)
    if closing_token:
        raise InputError(f"A closing {closing_token} is missing.")


def parse_atom(tokens: deque[str], depth: int) -> Iterator[str]:
    if depth > MAX_NESTING_DEPTH:
        raise InputError(f"The formula is nested more than {MAX_NESTING_DEPTH} deep.")
    if not tokens:
        raise InputError("The formula stops in the middle of a power, index, fraction or root.")
    token = tokens.popleft()
    if token == "}":
        raise InputError("There is a } too many, or something is missing before it.")
    if token == "{":
        yield from parse_sequence(tokens, "}", depth + 1)
        return
    if token == r"\sqrt" and tokens and tokens[0] == "[":
        tokens.popleft()
        yield from (r"\sqrt [", *parse_sequence(tokens, "]", depth + 1), CLOSE_ROOT_INDEX)
    elif token == r"\frac":
        yield from (r"\frac {", *parse_atom(tokens, depth + 1), NEXT_ARGUMENT)
    elif token in ("^", "_", r"\sqrt"):
        yield token + " {"
    else:
        yield token
        return
    yield from (*parse_atom(tokens, depth + 1), CLOSE)


@dataclasses.dataclass(frozen=True)
class ParserState:
    """The immutable grammar state after a prefix of a formula's tokens."""

    parent: Self | None = None
    opening_token: str = END
    scripts: frozenset[str] = frozenset()  # script tokens already attached to the last symbol
    is_empty: bool = True

    @property
    def closing_token(self) -> str:
        return CLOSING_TOKEN_BY_OPENING.get(self.opening_token, END)

    def accepts_token(self, token: str) -> bool:
        if token == END or token in CLOSING_TOKENS:
            return token == self.closing_token and not self.is_empty
        if token in (SUPERSCRIPT, SUBSCRIPT):
            return not self.is_empty and token not in self.scripts
        if token == "'":  # TeX parses a prime as a superscript
            return SUPERSCRIPT not in self.scripts
        return token != "]" or self.closing_token != CLOSE_ROOT_INDEX

    def consume_token(self, token: str) -> ParserState:
        """Return the state that follows `token`."""
        if token in (NEXT_ARGUMENT, CLOSE_ROOT_INDEX):
            return ParserState(self.parent, token)
        if token in CLOSING_TOKEN_BY_OPENING:
            return ParserState(self, token)
        if token == CLOSE and self.parent:
            is_script = self.opening_token in (SUPERSCRIPT, SUBSCRIPT)
            scripts = self.parent.scripts | {self.opening_token} if is_script else frozenset()
            return dataclasses.replace(self.parent, scripts=scripts, is_empty=False)
        return ParserState(self.parent, self.opening_token, is_empty=False)
