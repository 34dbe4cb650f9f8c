"""Label files, images, data sets and transforms. The readers import neither torch nor OpenMMLab."""
