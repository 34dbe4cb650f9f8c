import json
import uuid
from itertools import islice

import pytest
from helpers import guided_dataset
from mmengine.config import Config
from mmengine.dataset import InfiniteSampler
from mmengine.logging import MessageHub

from mmpolysnake.apis import fit
from mmpolysnake.datasets.guided_sampler import TrueMasksLastSampler
from mmpolysnake.engine.checkpoint import read_checkpoint
from mmpolysnake.engine.runner import PolySnakeRunner
from mmpolysnake.paths import config_path


@pytest.fixture(scope='module')
def mixed(scenes, tmp_path_factory):
    """A label file in which only the first class has masks, and only in two images; and those masks."""
    coco = json.loads((scenes / 'objects.json').read_text())
    for image in coco['images']:
        image['file_name'] = str(next(scenes.glob(f'images/{image["file_name"].split("/")[-1]}')))
    first_class = [each for each in coco['annotations'] if each['category_id'] == coco['categories'][0]['id']]
    kept = list({each['image_id']: each for each in first_class}.values())[:2]
    assert len(kept) == 2 < len(first_class) < len(coco['annotations'])
    for each in coco['annotations']:
        if each not in kept:
            del each['segmentation']
    path = tmp_path_factory.mktemp('mixed') / 'mixed.json'
    path.write_text(json.dumps(coco))
    return path, kept


def batches_of_a_run(sampler, length):
    hub, indices = MessageHub.get_instance(uuid.uuid4().hex), iter(sampler)
    hub.update_info('max_iters', length)
    for done in range(length):
        hub.update_info('iter', done)
        yield list(islice(indices, 2))


@pytest.mark.parametrize('length, ending', [(40, 10), (200, 16)])
def test_a_run_ends_on_the_true_masks(mixed, length, ending):
    dataset, true_masks = guided_dataset(mixed[0]), [each['segmentation'] for each in mixed[1]]
    batches = list(batches_of_a_run(TrueMasksLastSampler(dataset, seed=3), length))
    assert batches[:-ending] == list(batches_of_a_run(InfiniteSampler(dataset, seed=3), length))[:-ending]
    seen = set()
    for batch in batches[-ending:]:
        images = [dataset.get_data_info(index) for index in batch]
        objects = [each for image in images for each in image['instances']]
        masks = [each['mask'] for each in objects if each['bbox_label'] == 0 and 'mask' in each]
        assert masks and all(mask in true_masks for mask in masks)
        assert all('mask' in each for each in objects if each['bbox_label'] != 0)
        seen |= {image['img_id'] for image in images}
    assert len(seen) == len(dataset)


@pytest.mark.parametrize('name, use_masks', [('boxes.json', True), ('objects.json', True), ('objects.json', False)])
def test_masks_of_one_kind_leave_the_order_as_it_is(scenes, name, use_masks):
    dataset = guided_dataset(scenes / name, use_masks=use_masks)
    ours, usual = (
        list(batches_of_a_run(kind(dataset, seed=0), 40)) for kind in (TrueMasksLastSampler, InfiniteSampler)
    )
    assert ours == usual


def test_a_run_that_is_resumed_in_its_ending_gives_the_same_weights(mixed, tmp_path):
    options = {'train_dataloader.sampler.share': 0.5, 'default_hooks.checkpoint.max_keep_ckpts': -1}
    recipe = config_path('guided/guided_tiny_demo.py')
    fit(mixed[0], tmp_path / 'whole', iters=8, recipe=recipe, cfg_options=options)

    def resumed(name, share):
        cfg = Config.fromfile(tmp_path / 'whole/config.py')
        cfg.update(work_dir=str(tmp_path / name), resume=True, load_from=str(tmp_path / 'whole/iter_6.pth'))
        cfg.train_dataloader.sampler.share = share
        return PolySnakeRunner.from_cfg(cfg).train().state_dict()

    whole = read_checkpoint(tmp_path / 'whole/iter_8.pth')['state_dict']
    for name, share, is_same in [('again', 0.5, True), ('without', 0, False)]:
        assert all(weight.equal(whole[key]) for key, weight in resumed(name, share).items()) == is_same
