import json
import shutil

import numpy as np
import pytest
import shapely
import torch
from helpers import TINY_BOXES, python, write_coco, write_image
from mmengine.config import Config
from PIL import Image

from mmpolysnake import config_path
from mmpolysnake.apis import annotate, demo, fit, predict
from mmpolysnake.cli import main
from mmpolysnake.errors import InputError

ODD_NAME = 'o\'k "{{fileDirname}}" ${x} <b>\n{{_base_.y}}'


def polygon_of(annotation):
    return shapely.Polygon(np.reshape(annotation['segmentation'][0], (-1, 2)))


def test_the_demo_beats_the_ellipses(tmp_path):
    metrics = demo(tmp_path, iters=40)
    assert metrics['polygon_IoU'] > metrics['ellipse_IoU'] + 0.1 and metrics['patch_polygon_IoU'] > 0.5
    assert (tmp_path / 'demo.png').is_file()


def test_fit_leaves_a_config_checkpoints_and_a_model(box_run):
    assert len(list(box_run.glob('iter_*.pth'))) >= 4
    assert Config.fromfile(box_run / 'config.py').model.roi_head.bbox_head.num_classes == 3
    assert str(box_run.parent) not in repr(torch.load(box_run / 'model.pth', weights_only=True)['meta'])


def test_a_resumed_run_refuses_settings_that_it_would_not_use(box_run, scenes, tmp_path):
    out = shutil.copytree(box_run, tmp_path / 'run', ignore=shutil.ignore_patterns('model.pth'))
    for other, message in [(dict(iters=11), '10 iterations'), (dict(cfg_options={'randomness.seed': 1}), 'differ')]:
        with pytest.raises(InputError, match=message):
            fit(scenes / 'boxes.json', out, resume=True, **other)
    assert not (out / 'model.pth').exists()
    fit(scenes / 'boxes.json', out, resume=True, iters=10, cfg_options={'randomness.seed': 0})
    assert (out / 'model.pth').is_file()


def test_fit_on_awkward_labels(tmp_path):
    triangle = dict(segmentation=[[8, 6, 38, 6, 20, 26]])
    odd = [{}, triangle, dict(segmentation=[]), dict(iscrowd=1), dict(bbox=[3, 3, 0, 0]), dict(bbox=[50, 30, 40, 40])]
    train = write_coco(tmp_path / 'a {{ b }}/train.json', odd, [(40, 'dog'), (0, ODD_NAME)])
    val = write_coco(tmp_path / 'val.json', [dict(bbox=[1, 1, 8, 8])], [(3, ODD_NAME), (4, 'dog')], size=(10, 10))
    metrics = fit(
        train,
        tmp_path / 'run',
        val,
        iters=2,
        recipe=config_path(TINY_BOXES),
        cfg_options={'model.test_cfg.rcnn.score_thr': 0},
    )
    assert 'coco/bbox_mAP' in metrics and not any('segm' in name for name in metrics)
    assert Config.fromfile(tmp_path / 'run/config.py').train_dataloader.dataset.dataset.metainfo.classes == (
        'dog',
        ODD_NAME,
    )
    found = predict(tmp_path / 'run/model.pth', train.parent, tmp_path / 'found', min_score=0).coco
    assert found['categories'] == [dict(id=40, name='dog'), dict(id=0, name=ODD_NAME)]
    assert {each['category_id'] for each in found['annotations']} == {0, 40}


def test_annotate_keeps_every_record_and_field(box_run, tmp_path):
    own = [[1, 1, 9, 1, 5, 9]]
    boxes = [dict(bbox=box) for box in ([50, 40, 30, 30], [5, 5, 0, 0], [900, 900, 5, 5], [20, 20, 1.5, 1.2])]
    path = write_coco(tmp_path / 'in.json', [dict(note='é', area=5), dict(segmentation=own), dict(iscrowd=1), *boxes])
    before = json.loads(path.read_text()) | dict(licenses=[dict(id=1)])
    before['images'].append(dict(id=9, file_name=write_image(tmp_path / 'empty.png').name, width=64, height=48))
    path.write_text(json.dumps(before))
    annotate(box_run / 'model.pth', path, tmp_path / 'out.json')
    after = json.loads((tmp_path / 'out.json').read_text())
    assert after | dict(annotations=None) == before | dict(annotations=None)
    for old, new in zip(before['annotations'], after['annotations'], strict=True):
        assert new | old == new and polygon_of(new).is_valid and shapely.box(0, 0, 64, 48).covers(polygon_of(new))
    assert polygon_of(after['annotations'][0]).bounds == (8, 6, 38, 26)
    doubtful = [row['quality'] for row in json.loads((tmp_path / 'out_review/doubtful.json').read_text())]
    assert doubtful == sorted(doubtful) and doubtful[:3] == [0, 0, 0]


def test_a_small_object_in_a_large_photograph_is_outlined_alike(box_run, scenes, tmp_path):
    document = json.loads((scenes / 'boxes.json').read_text())
    first = [dict(bbox=document['annotations'][0]['bbox'])]
    outlines = []
    for side, at in [(400, 130), (4000, 3000)]:
        canvas, (x, y, width, height) = Image.new('RGB', (side, side), 'grey'), first[0]['bbox']
        path = write_coco(tmp_path / f'{side}/in.json', [dict(bbox=[x + at, y + at, width, height])])
        path.write_text(path.read_text().replace('"width": 64, "height": 48', f'"width": {side}, "height": {side}'))
        canvas.paste(Image.open(scenes / 'images/000.png'), (at, at))
        canvas.save(path.with_name('a.png'))
        [found] = annotate(box_run / 'model.pth', path, path.with_name('out.json'), overlays=0)['train'].coco[
            'annotations'
        ]
        outlines.append(np.array(found['segmentation']) - at)
    np.testing.assert_allclose(*outlines, atol=0.26)


def test_polygons_do_not_depend_on_the_cores(box_run, scenes, tmp_path, with_cores):
    def polygons(cores):
        with_cores(cores)
        found = annotate(box_run / 'model.pth', scenes / 'boxes.json', tmp_path / f'{cores}.json', overlays=0)
        return [polygon_of(each) for each in found['train'].coco['annotations']]

    assert shapely.hausdorff_distance(polygons(1), polygons(4)).max() < 0.3


def test_nothing_is_replaced_unless_asked(box_run, tmp_path):
    path = write_coco(tmp_path / 'in.json', [dict(segmentation=[[1, 1, 9, 1, 5, 9]])])
    model, original = box_run / 'model.pth', path.read_bytes()
    for call in (
        lambda: annotate(model, path, path),
        lambda: annotate(model, path, tmp_path),
        lambda: predict(model, tmp_path, tmp_path),
        lambda: fit(path, box_run),
    ):
        with pytest.raises(InputError, match='already holds'):
            call()
    assert path.read_bytes() == original and sorted(each.name for each in tmp_path.iterdir()) == ['a.png', 'in.json']
    annotate(model, path, path, overwrite=True, replace_polygons=True)
    assert polygon_of(json.loads(path.read_text())['annotations'][0]).bounds == (8, 6, 38, 26)


@pytest.mark.parametrize(
    'corners',
    [[8, 6, 38, 6, 38, 26, 8, 26], [8, 6, 8, 26, 38, 26, 38, 6, 8, 6], [7, 5, 38, 5, 7, 26, 38, 26]],
    ids=['plain', 'closed', 'crossed and off by one'],
)
def test_boxes_saved_as_polygons_are_outlined_like_plain_ones(box_run, tmp_path, capsys, corners):
    def outlines(name, box):
        path = write_coco(tmp_path / name / 'in.json', [box, box, dict(segmentation=[[8, 6, 38, 6, 20, 26]])])
        found = annotate(box_run / 'model.pth', path, path.with_name('out.json'), overlays=0)
        return [each['segmentation'] for each in found['train'].coco['annotations']]

    assert outlines('plain', {}) == outlines('repeated', dict(segmentation=[corners]))
    assert 'only repeat their box (taken as boxes): 2' in capsys.readouterr().err


def test_a_lone_rectangle_among_plain_boxes_is_kept(box_run, tmp_path):
    path = write_coco(tmp_path / 'in.json', [{}, dict(segmentation=[[8, 6, 38, 6, 38, 26, 8, 26]])])
    new, kept = annotate(box_run / 'model.pth', path, tmp_path / 'out.json', overlays=0)['train'].coco['annotations']
    assert 'polygon_quality' in new and kept == json.loads(path.read_text())['annotations'][1]


def test_no_cap_at_100_objects(box_run, tmp_path):
    path = write_coco(
        tmp_path / 'in.json',
        [dict(bbox=[x, y, 9, 9]) for x in range(0, 150, 10) for y in range(0, 90, 10)],
        size=(160, 200),
    )
    found = annotate(box_run / 'model.pth', path, tmp_path / 'out.json')['train'].coco['annotations']
    assert [polygon_of(each).bounds[:2] for each in found] == [tuple(each['bbox'][:2]) for each in found] and len(
        found
    ) == 135
    # This model's detections are noise, and mostly repeat each other.
    every = predict(box_run / 'model.pth', tmp_path / 'a.png', tmp_path / 'found', min_score=0, keep_overlaps=True)
    assert len(every.coco['annotations']) > 100


def test_an_interrupted_run_leaves_no_result(box_run, scenes, tmp_path, monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    monkeypatch.setattr('os.fsync', interrupt)
    with pytest.raises(SystemExit, match='130'):
        main(['annotate', str(box_run / 'model.pth'), str(scenes / 'boxes.json'), '--out', str(tmp_path / 'out.json')])
    assert list(tmp_path.iterdir()) == []


def test_predicted_masks_and_outlines_agree(mask_run, scenes, tmp_path):
    shutil.copy(scenes / 'images/000.png', tmp_path)
    for format in ('png', 'geojson'):
        main(
            [
                'predict',
                str(mask_run / 'model.pth'),
                str(tmp_path / '000.png'),
                '--out',
                str(tmp_path / format),
                '--format',
                format,
            ]
        )
    mask = np.asarray(Image.open(tmp_path / 'png/masks/000.png'))
    shape = shapely.from_geojson((tmp_path / 'geojson/000.geojson').read_text())
    y, x = np.mgrid[:128, :128] + 0.5
    assert (
        shape.is_valid
        and mask.max() == 1
        and (shapely.contains_xy(shape.geoms[0], x, y) != mask).sum() < 0.1 * mask.sum()
    )


@pytest.mark.parametrize(
    'words, message',
    [
        ('check nowhere', 'nowhere does not exist'),
        ('fit {scenes}/images --out out', 'found no COCO'),
        ('fit {scenes}/boxes.json --out out --iters 0', 'at least 1'),
        ('fit {scenes}/boxes.json --out out --seed -1', 'seed'),
        ('fit {scenes}/boxes.json --out out --recipe nowhere.py', 'nowhere.py'),
        ('annotate {scenes}/boxes.json {scenes}/boxes.json --out out', 'not a checkpoint'),
        ('annotate {masks}/model.pth {scenes}/boxes.json --out out', 'takes no boxes'),
        ('annotate {masks}/model.pth {scenes}/boxes.json --out out.json --format yolo', 'must be a folder'),
        ('predict {masks}/model.pth nowhere --out out', 'nowhere'),
    ],
)
def test_a_mistake_gives_one_line(scenes, mask_run, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match=f'^error: [^\n]*{message}[^\n]*$'):
        main(words.format(scenes=scenes, masks=mask_run).split())
    assert list(tmp_path.iterdir()) == []


def test_help_and_check_need_no_torch(scenes, tmp_path):
    program = 'import sys; sys.modules["torch"] = None; from mmpolysnake.cli import main; main()'
    assert 'annotate' in python('-c', program, '--help').stdout
    assert '7 masks' in python('-c', program, 'check', scenes, cwd=tmp_path).stdout


def test_a_server_without_libgl_is_told_what_to_install(tmp_path):
    (tmp_path / 'cv2.py').write_text('raise ImportError("libGL.so.1: cannot open shared object file")')
    [line] = python('-m', 'mmpolysnake', 'demo', '--out', 'out', cwd=tmp_path).stderr.splitlines()
    assert 'apt-get install libgl1' in line
