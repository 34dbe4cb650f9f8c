"""Configs as Python source in which every string stays a string."""

import keyword
import math
from collections.abc import Mapping
from typing import Any

from mmengine.config import Config

WIDTH = 120


def _source(value: Any, indent: int) -> str:
    if isinstance(value, str):
        # MMEngine expands {{...}} anywhere in a config's text, even inside quotes.
        return repr(value).replace('{', r'\x7b')
    if isinstance(value, Mapping):
        named = all(isinstance(key, str) and key.isidentifier() and not keyword.iskeyword(key) for key in value)
        keys = [f'{key}=' if named else f'{_source(key, 0)}: ' for key in value]
        items = [key + _source(item, indent + 4) for key, item in zip(keys, value.values())]
        opening, closing = ('dict(', ')') if named else ('{', '}')
    elif isinstance(value, list | tuple):
        items = [_source(item, indent + 4) for item in value]
        opening, closing = ('[', ']') if isinstance(value, list) else ('(', ')')
    else:
        return f"float('{value}')" if isinstance(value, float) and not math.isfinite(value) else repr(value)
    line = opening + ', '.join(items) + (',' if opening == '(' and len(items) == 1 else '') + closing
    if indent + len(line) < WIDTH - 20 and '\n' not in line:
        return line
    return ''.join([opening, *(f'\n{" " * (indent + 4)}{item},' for item in items), '\n', ' ' * indent, closing])


class TextSafeConfig(Config):
    """A config whose text reads back to the same values. It also spares the seconds that yapf takes."""

    @property
    def pretty_text(self) -> str:
        return ''.join(f'{key} = {_source(value, 0)}\n' for key, value in self.to_dict().items())
