"""Train a model from a config."""

from pathlib import Path

from mmpolysnake.engine.scripts import base_parser, load_config, run


def main() -> None:
    parser = base_parser(__doc__)
    parser.add_argument('--amp', action='store_true', help='train in mixed precision')
    parser.add_argument('--auto-scale-lr', action='store_true', help='scale the learning rate with the total batch')
    parser.add_argument(
        '--resume', nargs='?', const='auto', metavar='CHECKPOINT', help="go on from this or the work folder's last one"
    )
    args = parser.parse_args()
    cfg = load_config(args)
    if args.amp:
        cfg.optim_wrapper.update(type='AmpOptimWrapper', loss_scale='dynamic')
    if args.auto_scale_lr:
        if 'base_batch_size' not in cfg.get('auto_scale_lr', {}):
            parser.error('--auto-scale-lr needs auto_scale_lr.base_batch_size in the config')
        cfg.auto_scale_lr.enable = True
    if args.resume:
        cfg.resume = True
        if args.resume != 'auto':
            cfg.load_from = args.resume
        elif Path(cfg.work_dir, 'last_checkpoint').is_file():
            cfg.load_from = None
        else:
            cfg.resume = False  # nothing was saved yet, so start as the config says
    run(cfg, 'train')


if __name__ == '__main__':
    main()
