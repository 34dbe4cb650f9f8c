"""Importing this registers all our modules. MMDetection's and MMSegmentation's registries do so by themselves."""

from importlib import import_module

for package in (
    'compat.binary_tta',
    'datasets.label_dataset',
    'datasets.guided_dataset',
    'datasets.guided_sampler',
    'datasets.mask_dataset',
    'datasets.mask_transforms',
    'datasets.transforms',
    'engine.muon',
    'evaluation',
    'models.backbones',
    'models.boxsnake',
    'models.guide',
    'models.hub_weights',
    'models.losses',
    'models.patch_polygon',
    'visualization.visualizers',
):
    import_module(f'.{package}', __package__)
