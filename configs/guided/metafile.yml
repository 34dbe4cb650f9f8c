Collections:
- Name: Guided BoxSnake
  README: configs/guided/README.md
Models:
- Name: guided_dino-r18_fpn_small
  In Collection: Guided BoxSnake
  Config: configs/guided/guided_dino-r18_fpn_small.py
- Name: guided_r18_fpn_small
  In Collection: Guided BoxSnake
  Config: configs/guided/guided_r18_fpn_small.py
- Name: guided_r50_fpn_1x_coco
  In Collection: Guided BoxSnake
  Config: configs/guided/guided_r50_fpn_1x_coco.py
- Name: guided_tiny_demo
  In Collection: Guided BoxSnake
  Config: configs/guided/guided_tiny_demo.py
