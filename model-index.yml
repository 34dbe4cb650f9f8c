Import:
- configs/boxsnake/metafile.yml
- configs/guided/metafile.yml
- configs/patch_polygon/metafile.yml
