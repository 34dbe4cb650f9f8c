"""Metrics."""

from .foreground import ForegroundMetric
from .given_boxes import GivenBoxMetric
from .label_metric import LabelMetric, PolygonCocoMetric

__all__ = ['ForegroundMetric', 'GivenBoxMetric', 'LabelMetric', 'PolygonCocoMetric']
