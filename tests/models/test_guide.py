import json
import shutil

import cv2
import numpy as np
import pytest
import torch
from helpers import guided_dataset, write_image

from mmpolysnake.evaluation.given_boxes import mask_iou
from mmpolysnake.geometry import inscribed_ellipse
from mmpolysnake.models.cells import THRESHOLD, likeness_of, reach_every_line, score_cells
from mmpolysnake.models.edges import follow_edges
from mmpolysnake.models.guide import BoxGuide
from mmpolysnake.models.guide.correction import GAIN, correction


def guided(data, guide=None, **options):
    dataset = guided_dataset(data, guide, **options)
    return [each for index in range(len(dataset)) for each in dataset.get_data_info(index)['instances']]


def test_the_guide_finds_objects_from_boxes(scenes):
    truths = json.loads((scenes / 'objects.json').read_text())['annotations']
    ious = [
        [
            mask_iou(shape, truth['segmentation'], (128, 128))
            for shape in (found['mask'], [inscribed_ellipse(found['bbox'])])
        ]
        for found, truth in zip(guided(scenes / 'boxes.json'), truths, strict=True)
    ]
    ours, ellipses = np.mean(ious, 0)
    assert ours > 0.8 and ellipses < 0.65


@pytest.mark.parametrize(('black', 'factor'), [(0, 6), (150, 10)], ids=['dim', 'hazy'])
def test_the_guide_does_better_on_faint_images_for_stretching_them(scenes, tmp_path, black, factor):
    faint = shutil.copytree(scenes, tmp_path / 'faint')
    for path in faint.glob('images/*'):
        cv2.imwrite(str(path), cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) // factor + black)
    truths = json.loads((scenes / 'objects.json').read_text())['annotations']

    def iou(**guide):
        pairs = zip(guided(faint / 'boxes.json', guide), truths, strict=True)
        return np.mean([mask_iou(found['mask'], truth['segmentation'], (128, 128)) for found, truth in pairs])

    assert iou() > iou(min_contrast=0) + 0.04


def test_bars_around_a_picture_do_not_change_its_outlines():
    image = np.full((90, 70, 3), (40, 160, 90), np.uint8)
    cv2.fillPoly(image, [np.array([[35, 8], [66, 84], [35, 60], [4, 84]])], (200, 60, 220))
    guide, box = BoxGuide(dict(type='mmdet.ColourEncoder')), np.array([4, 8, 67, 85])
    [[bare]], [[padded]] = (
        guide.outline(
            [dict(image=np.pad(image, ((0, 0), (bar, bar), (0, 0))), box=box + [bar, 0] * 2, neighbours=[], mask=None)]
        )
        for bar in (0, 30)
    )
    assert padded - (30, 0) == pytest.approx(bare) and cv2.contourArea(bare.astype('f4')) < 0.45 * 63 * 77


def test_an_object_that_fills_little_of_its_box_sets_the_scale_of_the_scores():
    looks, in_box = torch.zeros(24, 24, dtype=torch.long), torch.zeros(24, 24)
    in_box[4:20, 4:20] = 1
    looks[4:20, 4:20] = torch.eye(16) + 2 * torch.eye(16).roll(1, 0)  # a diagonal rod, and the shadow along it
    looks[20, :12] = 2
    nowhere = torch.zeros(1, 24 * 24)
    likeness = likeness_of(torch.eye(3)[looks.flatten()][None])
    scores = score_cells(likeness, in_box.flatten(), nowhere, 1 - nowhere, 3, True).view(24, 24)
    assert scores[looks == 1].tolist() == pytest.approx([1] * 16) and torch.equal(scores > THRESHOLD, looks == 1)


@pytest.mark.parametrize('width', [1, 3])
def test_only_the_lines_that_fall_short_are_raised(width):
    scores = torch.randn(20, 9, 12, generator=torch.Generator().manual_seed(0))
    raised = reach_every_line(scores, 0.7, width)
    assert all(((raised > 0.699).sum(axis) >= width).all() for axis in (1, 2))
    columns_reach, rows_reach = ((scores >= 0.7).sum(axis, keepdim=True) >= width for axis in (1, 2))
    assert torch.equal(raised == scores, columns_reach & rows_reach) and (raised >= scores).all()


def test_a_tight_box_speaks_for_a_part_that_is_also_seen_outside():
    looks = torch.zeros(9, 9, dtype=torch.long)
    looks[3:7, 2:7], looks[2, 3:6], looks[0, 2:7] = 1, 2, 2  # a body, its head, and the head's colour in the sky
    in_box = torch.zeros(9, 9).index_put((torch.arange(2, 7)[:, None], torch.arange(2, 7)), torch.tensor(1.0)).flatten()
    features, nowhere = torch.eye(3)[looks.flatten()][None], torch.zeros(1, 81)
    loose, tight = (
        score_cells(likeness_of(features), in_box, nowhere, 1 - nowhere, 3, each, features, 0.6).view(9, 9)
        for each in (False, True)
    )
    assert tight[2, 4] > loose[2, 4] + 0.1


@pytest.mark.parametrize('others_seen', [0, 1], ids=['all are cropped', 'only this one is'])
def test_the_rim_of_the_box_stands_in_for_surroundings_that_a_class_lacks(others_seen):
    looks, in_box = torch.zeros(12, 12, dtype=torch.long), torch.zeros(12, 12)
    looks[2:10, 2:10], in_box[2:10, 2:10] = 1, 1  # the repeated border, and the real background
    looks[5:7, 2:10] = looks[2:10, 5:7] = looks[4:8, 4:8] = 2
    features, in_box = torch.eye(3)[looks.flatten()].expand(3, -1, -1), in_box.flatten()
    in_image = torch.stack([in_box, *[in_box.clamp(min=others_seen)] * 2])
    scores = score_cells(likeness_of(features), in_box, 0 * in_image, in_image, 3, True)[0].view(12, 12)
    assert torch.equal(scores > THRESHOLD, looks > 0 if others_seen else looks == 2)


def test_colour_tells_an_object_from_a_neighbour_with_the_same_features():
    looks, colours, in_box = torch.zeros(9, 9, dtype=torch.long), torch.zeros(9, 9, 3), torch.zeros(9, 9)
    looks[2:7, 2:], colours[2:7, 6:, 1], in_box[2:7, 2:7] = 1, 60, 1  # the red one reaches into the box from the right
    features, nowhere = torch.eye(2)[looks.flatten()][None], torch.zeros(1, 81)
    grey, coloured = (
        score_cells(likeness_of(features, each), in_box.flatten(), nowhere, 1 - nowhere, 3, False).view(9, 9)
        for each in (torch.zeros(1, 81, 3), colours.view(1, 81, 3))
    )
    assert abs(grey[4, 6] - grey[4, 3]) < 0.01 and coloured[4, 6] < coloured[4, 3] - 0.1


def test_nearby_colours_keep_a_part_whose_colour_is_common_only_far_away():
    lab, logits = torch.zeros(1, 3, 64, 64), torch.full((1, 64, 64), -3.0)
    lab[:, 0, 20:50, 26:38], logits[:, 20:50, 26:38] = 50, 3  # a grey body on black
    lab[:, 0, 50:54, 26:38], logits[:, 50:54, 26:38] = 100, 0.2  # its white shoes
    lab[:, 0, :18] = 100  # a white sky
    everywhere = torch.ones_like(logits)
    plain, nearby = (follow_edges(logits, lab, everywhere[0], everywhere, 2, each)[0] > 0.5 for each in (False, True))
    assert torch.equal(nearby, logits[0] > 0) and torch.equal(plain, logits[0] > 2)


def test_masks_are_kept_unless_they_are_switched_off(scenes, tmp_path):
    document = json.loads((scenes / 'objects.json').read_text())
    for annotation in document['annotations'][::2]:
        del annotation['segmentation']
    shutil.copytree(scenes / 'images', tmp_path / 'images')
    (tmp_path / 'mixed.json').write_text(json.dumps(document))
    found = guided(tmp_path / 'mixed.json')
    assert [each['mask'] for each in found[1::2]] == [each['segmentation'] for each in document['annotations'][1::2]]
    assert all(each['mask'] for each in found)
    assert guided(tmp_path / 'mixed.json', use_masks=False) == guided(scenes / 'boxes.json')


def test_an_error_on_objects_with_masks_is_corrected_on_others_that_look_alike():
    torch.manual_seed(0)
    is_hat = torch.zeros(12, 1, 6, 6).index_fill(2, torch.tensor([0, 1, 2]), 1)
    is_hat[-1] = is_hat[-1].flip(1)  # on the last object, the part that is always missed is elsewhere
    features = torch.cat([is_hat, 1 - is_hat], 1) + 0.05 * torch.randn(12, 2, 6, 6)
    errors = is_hat[:10, 0].repeat_interleave(8, 1).repeat_interleave(8, 2)
    found = correction(features, torch.zeros_like(is_hat), errors, torch.arange(10), torch.ones(36, dtype=torch.bool))
    means = found[-2:].unflatten(1, (2, 24)).mean((2, 3))
    torch.testing.assert_close(means, GAIN * torch.eye(2), atol=0.03, rtol=0)


@pytest.mark.parametrize('change', ['nothing', 'image', 'box', 'guide'])
def test_the_cache_is_keyed_by_what_it_was_computed_from(scenes, tmp_path, monkeypatch, change):
    data, cache = shutil.copytree(scenes, tmp_path / 'data') / 'boxes.json', str(tmp_path / 'cache')
    first, calls, outline = guided(data, cache_dir=cache), [], BoxGuide.outline
    monkeypatch.setattr(BoxGuide, 'outline', lambda *args: calls.append(1) or outline(*args))
    if change == 'image':
        write_image(data.parent / 'images/000.png', (128, 128))
    if change == 'box':
        document = json.loads(data.read_text())
        document['annotations'][0]['bbox'][2] -= 5
        data.write_text(json.dumps(document))
    second = guided(data, dict(threshold=0.4) if change == 'guide' else None, cache_dir=cache)
    assert (not calls) == (first == second) == (change == 'nothing')


def test_the_guide_is_told_of_the_near_boxes_of_the_same_class(tmp_path, monkeypatch):
    write_image(tmp_path / 'a.png', (128, 128))
    boxes = [[10, 10, 10, 10], [25, 10, 40, 10], [30, 10, 10, 10], [12, 12, 10, 10]]
    document = dict(
        images=[dict(id=1, file_name='a.png')],
        categories=[dict(id=1, name='a'), dict(id=2, name='b')],
        annotations=[dict(image_id=1, category_id=1 + (box is boxes[3]), bbox=box) for box in boxes],
    )
    (tmp_path / 'a.json').write_text(json.dumps(document))
    seen, look = [], BoxGuide._look_at
    monkeypatch.setattr(BoxGuide, '_look_at', lambda guide, target: seen.append(target) or look(guide, target))
    guided(tmp_path / 'a.json')
    found = {target['box'][0]: [box[0] for box in target['neighbours']] for target in seen}
    assert found == {10: [25], 25: [10, 30], 30: [25], 12: []}


def test_the_outlines_do_not_depend_on_the_cores(scenes, with_cores):
    one, four = (with_cores(count) or guided(scenes / 'boxes.json') for count in (1, 4))
    assert all(mask_iou(a['mask'], b['mask'], (128, 128)) > 0.99 for a, b in zip(one, four, strict=True))
