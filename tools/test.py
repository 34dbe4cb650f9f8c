"""Test a checkpoint with a config."""

from mmpolysnake.engine.scripts import base_parser, load_config, run


def with_mirror_image(pipeline: list[dict]) -> list[dict]:
    """A segmentor's test pipeline, which ends by loading the truth and packing, run on the image and on its mirror."""
    *steps, truth, pack = pipeline
    flips = [dict(type='RandomFlip', prob=chance) for chance in (0.0, 1.0)]
    return [*steps, dict(type='TestTimeAug', transforms=[flips, [truth], [pack]])]


def main() -> None:
    parser = base_parser(__doc__)
    parser.add_argument('checkpoint', help='the checkpoint file')
    parser.add_argument('--out', help='a .pkl file for the predictions')
    parser.add_argument('--show', action='store_true', help='show the predictions in a window')
    parser.add_argument('--show-dir', help='draw the predictions into this folder, under the work folder')
    parser.add_argument('--wait-time', type=float, default=2, help='seconds to show each image')
    parser.add_argument('--tta', action='store_true', help="use the config's test-time augmentation")
    args = parser.parse_args()
    cfg = load_config(args)
    cfg.load_from, cfg.resume = args.checkpoint, False
    is_detector = cfg.default_scope == 'mmdet'
    if args.show or args.show_dir:
        cfg.default_hooks.visualization.update(draw=True, show=args.show, wait_time=args.wait_time, interval=1)
        if is_detector:
            cfg.default_hooks.visualization.test_out_dir = args.show_dir
        else:
            cfg.visualizer.save_dir = args.show_dir
    if args.tta:
        if 'tta_model' not in cfg or (is_detector and 'tta_pipeline' not in cfg):
            parser.error('--tta needs tta_model and tta_pipeline in the config')
        cfg.model = dict(cfg.tta_model, module=cfg.model)
        dataset = cfg.test_dataloader.dataset
        dataset.pipeline = cfg.get('tta_pipeline') or with_mirror_image(dataset.pipeline)
    if args.out:
        metrics = cfg.test_evaluator if isinstance(cfg.test_evaluator, list) else [cfg.test_evaluator]
        dump = dict(type='DumpDetResults' if is_detector else 'DumpResults', out_file_path=args.out)
        cfg.test_evaluator = [*metrics, dump]
    run(cfg, 'test')


if __name__ == '__main__':
    main()
