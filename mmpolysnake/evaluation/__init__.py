"""Metrics."""

from .given_boxes import GivenBoxMetric
from .label_metric import LabelMetric

__all__ = ['GivenBoxMetric', 'LabelMetric']
