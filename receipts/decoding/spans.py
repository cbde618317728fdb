"""The earlier home of these names."""

from .choice import Choice, choose
from .fields import Field, decode
from .span_scores import likely_spans

__all__ = ["Choice", "Field", "choose", "decode", "likely_spans"]
