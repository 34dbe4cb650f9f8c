"""Importing this registers all our modules. MMDetection's and MMSegmentation's registries do so by themselves."""

from importlib import import_module

for package in (
    'datasets.label_dataset',
    'datasets.guided_dataset',
    'datasets.transforms',
    'evaluation',
    'models.boxsnake',
    'models.guide',
    'models.hub_weights',
    'models.losses',
    'visualization.visualizers',
):
    import_module(f'.{package}', __package__)
