# The results are the paper's. They were not reproduced here, and no trained weights are offered.
Collections:
- Name: Patch-wise polygons
  README: configs/patch_polygon/README.md
  Paper:
    Title: End-to-End Segmentation via Patch-wise Polygons Prediction
Models:
- Name: fcn_hardnet85_cityscapes-objects
  In Collection: Patch-wise polygons
  Config: configs/patch_polygon/fcn_hardnet85_cityscapes-objects.py
  Results:
  - Task: Semantic Segmentation
    Dataset: Cityscapes objects
    Metrics:
      IoU (paper): 75.59
- Name: fcn_hardnet85_cub
  In Collection: Patch-wise polygons
  Config: configs/patch_polygon/fcn_hardnet85_cub.py
  Results:
  - Task: Semantic Segmentation
    Dataset: CUB-200-2011
    Metrics:
      IoU (paper): 90.51
- Name: fcn_hardnet85_monuseg
  In Collection: Patch-wise polygons
  Config: configs/patch_polygon/fcn_hardnet85_monuseg.py
  Results:
  - Task: Semantic Segmentation
    Dataset: MoNuSeg
    Metrics:
      IoU (paper): 66.06
- Name: fcn_hardnet85_vaihingen
  In Collection: Patch-wise polygons
  Config: configs/patch_polygon/fcn_hardnet85_vaihingen.py
  Results:
  - Task: Semantic Segmentation
    Dataset: Vaihingen
    Metrics:
      IoU (paper): 88.95
- Name: patch-polygon_hardnet85_cityscapes-objects-context15
  In Collection: Patch-wise polygons
  Config: configs/patch_polygon/patch-polygon_hardnet85_cityscapes-objects-context15.py
  Results:
  - Task: Semantic Segmentation
    Dataset: Cityscapes objects
    Metrics:
      IoU (paper): 75.4
- Name: patch-polygon_hardnet85_cityscapes-objects
  In Collection: Patch-wise polygons
  Config: configs/patch_polygon/patch-polygon_hardnet85_cityscapes-objects.py
  Results:
  - Task: Semantic Segmentation
    Dataset: Cityscapes objects
    Metrics:
      IoU (paper): 76.26
- Name: patch-polygon_hardnet85_cub
  In Collection: Patch-wise polygons
  Config: configs/patch_polygon/patch-polygon_hardnet85_cub.py
  Results:
  - Task: Semantic Segmentation
    Dataset: CUB-200-2011
    Metrics:
      IoU (paper): 90.91
- Name: patch-polygon_hardnet85_monuseg
  In Collection: Patch-wise polygons
  Config: configs/patch_polygon/patch-polygon_hardnet85_monuseg.py
  Results:
  - Task: Semantic Segmentation
    Dataset: MoNuSeg
    Metrics:
      IoU (paper): 66.82
- Name: patch-polygon_hardnet85_vaihingen
  In Collection: Patch-wise polygons
  Config: configs/patch_polygon/patch-polygon_hardnet85_vaihingen.py
  Results:
  - Task: Semantic Segmentation
    Dataset: Vaihingen
    Metrics:
      IoU (paper): 90.92
- Name: patch-polygon_r18_small
  In Collection: Patch-wise polygons
  Config: configs/patch_polygon/patch-polygon_r18_small.py
- Name: patch-polygon_r50_80k_cityscapes-19
  In Collection: Patch-wise polygons
  Config: configs/patch_polygon/patch-polygon_r50_80k_cityscapes-19.py
- Name: patch-polygon_r50_cityscapes-objects
  In Collection: Patch-wise polygons
  Config: configs/patch_polygon/patch-polygon_r50_cityscapes-objects.py
- Name: patch-polygon_r50_cub
  In Collection: Patch-wise polygons
  Config: configs/patch_polygon/patch-polygon_r50_cub.py
- Name: patch-polygon_r50_monuseg
  In Collection: Patch-wise polygons
  Config: configs/patch_polygon/patch-polygon_r50_monuseg.py
- Name: patch-polygon_r50_vaihingen
  In Collection: Patch-wise polygons
  Config: configs/patch_polygon/patch-polygon_r50_vaihingen.py
- Name: patch-polygon_tiny_demo
  In Collection: Patch-wise polygons
  Config: configs/patch_polygon/patch-polygon_tiny_demo.py
