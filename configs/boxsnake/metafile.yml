# The results are the paper's. They were not reproduced here, and no trained weights are offered.
Collections:
- Name: BoxSnake
  README: configs/boxsnake/README.md
  Paper:
    Title: 'BoxSnake: Polygonal Instance Segmentation with Box Supervision'
Models:
- Name: boxsnake_r101_fpn_1x_coco
  In Collection: BoxSnake
  Config: configs/boxsnake/boxsnake_r101_fpn_1x_coco.py
  Results:
  - Task: Instance Segmentation
    Dataset: COCO val
    Metrics:
      mask AP (paper): 31.6
- Name: boxsnake_r101_fpn_2x_coco
  In Collection: BoxSnake
  Config: configs/boxsnake/boxsnake_r101_fpn_2x_coco.py
  Results:
  - Task: Instance Segmentation
    Dataset: COCO val
    Metrics:
      mask AP (paper): 32.1
- Name: boxsnake_r18_fpn_small
  In Collection: BoxSnake
  Config: configs/boxsnake/boxsnake_r18_fpn_small.py
- Name: boxsnake_r18_fpn_small_masks
  In Collection: BoxSnake
  Config: configs/boxsnake/boxsnake_r18_fpn_small_masks.py
- Name: boxsnake_r50_fpn_1x_coco
  In Collection: BoxSnake
  Config: configs/boxsnake/boxsnake_r50_fpn_1x_coco.py
  Results:
  - Task: Instance Segmentation
    Dataset: COCO val
    Metrics:
      mask AP (paper): 31.1
- Name: boxsnake_r50_fpn_24k_cityscapes
  In Collection: BoxSnake
  Config: configs/boxsnake/boxsnake_r50_fpn_24k_cityscapes.py
  Results:
  - Task: Instance Segmentation
    Dataset: Cityscapes val
    Metrics:
      mask AP (paper): 26.3
- Name: boxsnake_r50_fpn_2x_coco
  In Collection: BoxSnake
  Config: configs/boxsnake/boxsnake_r50_fpn_2x_coco.py
  Results:
  - Task: Instance Segmentation
    Dataset: COCO val
    Metrics:
      mask AP (paper): 31.6
- Name: boxsnake_swin-b_fpn_1x_coco
  In Collection: BoxSnake
  Config: configs/boxsnake/boxsnake_swin-b_fpn_1x_coco.py
  Results:
  - Task: Instance Segmentation
    Dataset: COCO test-dev
    Metrics:
      mask AP (paper): 38.5
- Name: boxsnake_swin-l_fpn_1x_coco
  In Collection: BoxSnake
  Config: configs/boxsnake/boxsnake_swin-l_fpn_1x_coco.py
  Results:
  - Task: Instance Segmentation
    Dataset: COCO test-dev
    Metrics:
      mask AP (paper): 39.5
