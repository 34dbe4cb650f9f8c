"""Every shipped config builds, and takes a training step on a sample from its own pipeline."""

import numpy as np
import pytest
import torch
import yaml
from helpers import ROOT, load
from mmengine.config import Config
from mmengine.dataset import Compose, pseudo_collate
from mmengine.logging import MessageHub
from mmengine.optim import build_optim_wrapper
from mmengine.registry import DATASETS, MODELS

from mmpolysnake.datasets.readers import read_split
from mmpolysnake.segmentations import to_parts

CONFIGS = sorted(str(path.relative_to(ROOT / 'configs')) for path in ROOT.glob('configs/[!_]*/**/*.py'))


def training_pipeline(cfg):
    dataset = cfg.train_dataloader.dataset
    return dataset.get('pipeline') or dataset.dataset.pipeline


def shrink(cfg):
    smaller = dict(
        RandomChoiceResize=dict(scales=[(64, 64)]),
        RandomResize=dict(scale=(64, 64)),
        RandomCrop=dict(crop_size=(64, 64)),
        RandomWindow=dict(size=64),
        ObjectWindow=dict(size=64, image_side=64, object_side=(40, 50)),
    )
    for step in training_pipeline(cfg):
        step.update(smaller.get(step.type, {}))
    if cfg.model.data_preprocessor.get('size'):
        cfg.model.data_preprocessor.size = (64, 64)
    if 'rcnn' in cfg.model.get('train_cfg', {}):
        cfg.model.train_cfg.rcnn.sampler.num = 8


def sample_of(cfg, scenes):
    if cfg.default_scope == 'mmseg':
        return DATASETS.build(dict(type='MaskFolderDataset', data=str(scenes), pipeline=training_pipeline(cfg)))[0]
    instances = [
        dict(
            bbox=[x, y, x + w, y + h],
            bbox_label=0,
            ignore_flag=0,
            mask=[to_parts(each['segmentation'])[0].ravel().tolist()],
        )
        for each in read_split(scenes / 'objects.json', 'train').by_image[1]
        for x, y, w, h in [each['bbox']]
    ]
    return Compose(training_pipeline(cfg))(dict(img_path=str(scenes / 'images/000.png'), instances=instances))


@pytest.mark.parametrize('name', CONFIGS)
def test_a_training_step(name, scenes):
    np.random.seed(0)
    torch.manual_seed(0)
    MessageHub.get_current_instance().update_info_dict(dict(iter=1, max_iters=10))  # as the Runner would
    shrink(cfg := load(name))
    sample, model = sample_of(cfg, scenes), MODELS.build(cfg.model)
    if name.startswith('boxsnake'):
        assert ('masks' in sample['data_samples'].gt_instances) == ('masks' in name)
    wrapper = build_optim_wrapper(model, cfg.optim_wrapper)
    learning = [each for each in model.parameters() if each.requires_grad]
    before = learning[-1].detach().clone()
    terms = model.train_step(pseudo_collate([sample]), wrapper)
    assert terms['loss'].isfinite() and not torch.equal(learning[-1], before)
    assert len(wrapper.optimizer.state) == len(learning)  # none went without a gradient


def test_the_published_schedules():
    for name, length, milestones, ramp, decay in [
        ('r50_fpn_1x_coco', 90_000, [60_000, 80_000], 10_000, 0.1),
        ('r101_fpn_2x_coco', 180_000, [120_000, 160_000], 10_000, 0.1),
        ('swin-l_fpn_1x_coco', 90_000, [60_000, 80_000], 10_000, 0.05),
        ('r50_fpn_24k_cityscapes', 24_000, [18_000], 5_000, 0.2),
    ]:
        cfg = load(f'boxsnake/boxsnake_{name}.py')
        assert (cfg.train_cfg.max_iters, cfg.param_scheduler[1].milestones) == (length, milestones)
        assert cfg.model.roi_head.polygon_losses.local_pairwise.ramp * length == pytest.approx(ramp)
        assert cfg.optim_wrapper.optimizer.weight_decay == decay
    assert training_pipeline(load('boxsnake/boxsnake_swin-l_fpn_1x_coco.py'))[2].scales[0] == (1333, 480)


def test_the_model_index_names_real_configs():
    imports = yaml.safe_load((ROOT / 'model-index.yml').read_text())['Import']
    listed = [model['Config'] for path in imports for model in yaml.safe_load((ROOT / path).read_text())['Models']]
    assert sorted(listed) == [f'configs/{name}' for name in CONFIGS if 'ablations' not in name]


@pytest.mark.parametrize('base', ["'mmpolysnake::{}'", "__import__('mmpolysnake').config_path('{}')"])
def test_a_config_elsewhere_inherits_from_ours(tmp_path, base):
    (tmp_path / 'mine.py').write_text(
        f'_base_ = {base.format("boxsnake/boxsnake_r50_fpn_1x_coco.py")}\nmodel = dict(backbone=dict(depth=34))'
    )
    model = Config.fromfile(tmp_path / 'mine.py').model
    assert (model.type, model.backbone.depth) == ('BoxSnake', 34)
