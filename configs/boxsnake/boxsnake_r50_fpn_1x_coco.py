_base_ = [
    '../_base_/boxsnake_r50_fpn.py',
    '../_base_/coco_boxes.py',
    '../_base_/schedule_90k.py',
    '../_base_/runtime.py',
]
