"""Rewrite parts of a saved file while keeping its checksums right, so that the deeper checks are reached."""

import zipfile

from pyrltab.io import archive


def edit_members(path, edit, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as file:
        members = {name: file.read(name) for name in file.namelist()}
    edit(members)
    with zipfile.ZipFile(path, "w", compression) as file:
        for name, data in members.items():
            file.writestr(name, data)


def edit_contents(path, edit):
    kind, meta, arrays, _ = archive.read(path)
    edit(meta, arrays)
    archive.write(path, kind, meta, arrays)
