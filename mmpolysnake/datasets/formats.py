"""Which files are pictures, by their names."""

from pathlib import Path

from ..files import visible_files

# What labelling tools and other trainers read too.
COMMON = ('.bmp', '.jpeg', '.jpg', '.png', '.tif', '.tiff', '.webp')
READABLE = (*COMMON, '.avif', '.gif', '.j2k', '.jfif', '.jp2', '.jpe', '.mpo', '.pbm', '.pgm', '.pnm', '.ppm', '.tga')
# Pillow would take several of these for a TIFF, and give their thumbnail.
CAMERA_RAW = ('.arw', '.cr2', '.cr3', '.dng', '.nef', '.orf', '.raf', '.rw2')
UNREADABLE = (*CAMERA_RAW, '.czi', '.dcm', '.exr', '.heic', '.heif', '.jxl', '.nd2')


def pictures_in(folder: Path) -> list[Path]:
    """Those that cannot be read are listed too, so that they are reported, unless a converted copy has their name."""
    paths = visible_files(folder, {*READABLE, *UNREADABLE})
    stems = {path.stem for path in paths if path.suffix.lower() in READABLE}
    return [path for path in paths if path.suffix.lower() in READABLE or stems.isdisjoint((path.stem, path.name))]
