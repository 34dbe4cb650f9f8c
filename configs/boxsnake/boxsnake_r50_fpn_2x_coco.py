_base_ = './boxsnake_r50_fpn_1x_coco.py'

model = dict(roi_head=dict(polygon_losses=dict(local_pairwise=dict(ramp=10000 / 180000))))
train_cfg = dict(max_iters=180000)
_base_.param_scheduler[1].milestones = [120000, 160000]
