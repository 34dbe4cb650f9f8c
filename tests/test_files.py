from mmpolysnake.files import visible_files


def test_each_folder_is_listed_once_whatever_links_to_it(tmp_path):
    for name in ('set/real/a.png', 'set/real/.b.png', 'set/.git/c.png', 'far/deep/d.PNG', 'far/e.txt', 'beside.png'):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    links = {
        'set/alias': 'real',
        'set/linked': '../far',
        'set/linked again': '../far/deep',
        'set/up': '..',
        'set/itself': 'itself',
        'set/broken': 'nowhere',
        'set/f.png': '../beside.png',
        'far/back': '../set',
    }
    for name, target in links.items():
        (tmp_path / name).symlink_to(target)
    found = [path.relative_to(tmp_path / 'set').as_posix() for path in visible_files(tmp_path / 'set', {'.png'})]
    assert found == ['f.png', 'linked/deep/d.PNG', 'real/a.png']
