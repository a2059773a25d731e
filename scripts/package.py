"""Packs or installs the self-contained bundle. Called by `./dev package` and `./dev install`."""

import argparse
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from bundle import make_bundle, output_of

LINKED = ["bin/*", "share/applications/*", "share/icons/**/*.svg", "share/mime/packages/*", "share/man/man1/*"]
CONTROL = """Package: tensorloom
Version: {version}
Architecture: amd64
Maintainer: The Tensorloom developers
Installed-Size: {kibibytes}
Depends: libc6 (>= 2.34), xkb-data
Section: devel
Priority: optional
Description: desktop editor for tensor graphs
 Draw ops or open an ONNX model, see its shapes, schedule and repeats with
 every edit, then run, debug, train and export it.
"""


def link_into(prefix: Path, bundle: Path, final_place: Path) -> None:
    """Makes the desktop and the shell find a bundle that will lie at `final_place`."""
    for pattern in [*LINKED, "share/doc/*"]:
        for path in bundle.glob(pattern):
            link = prefix / path.relative_to(bundle)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(final_place / path.relative_to(bundle))


def install(build: Path, prefix: Path) -> None:
    place = prefix / "lib/tensorloom"
    place.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=place.parent) as scratch:
        make_bundle(build, Path(scratch, "new"))
        if place.exists():
            place.rename(Path(scratch, "old"))
        Path(scratch, "new").rename(place)
    # A desktop session's PATH often lacks the prefix.
    entry = place / "share/applications/tensorloom.desktop"
    entry.write_text(entry.read_text().replace("Exec=tensorloom", f'Exec="{place}/bin/tensorloom"'))
    link_into(prefix, place, place)
    for tool, folder in [("update-mime-database", "share/mime"), ("update-desktop-database", "share/applications")]:
        if shutil.which(tool):
            subprocess.run([tool, prefix / folder], check=False, capture_output=True)
    print(f"Installed {prefix}/bin/tensorloom and tensorloom-cli.")


def package(build: Path) -> None:
    version = output_of(build / "bin/tensorloom-cli", "--version").strip()
    folder = build.parent / "packages"
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        tree = Path(scratch, "tree")
        bundle = tree / "opt/tensorloom"
        make_bundle(build, bundle)
        archive = folder / f"tensorloom-{version}-linux-x86_64.tar.gz"
        renaming = f"--transform=s,^tensorloom,tensorloom-{version},S"
        output_of("tar", "--owner=0", "--group=0", renaming, "-czf", archive, "-C", bundle.parent, bundle.name)
        print(archive)

        if not shutil.which("dpkg-deb"):
            print("There is no .deb, since dpkg-deb is not installed.")
            return
        link_into(tree / "usr", bundle, Path("/opt/tensorloom"))
        kibibytes = sum(path.lstat().st_size for path in bundle.rglob("*")) // 1024
        (tree / "DEBIAN").mkdir()
        (tree / "DEBIAN/control").write_text(CONTROL.format(version=version, kibibytes=kibibytes))
        deb = folder / f"tensorloom_{version}_amd64.deb"
        output_of("dpkg-deb", "--root-owner-group", "-Zgzip", "-z6", "--build", tree, deb)
        print(deb)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--install", type=Path, metavar="PREFIX")
    arguments = parser.parse_args()
    os.umask(0o022)
    if arguments.install:
        install(arguments.build, arguments.install.resolve())
    else:
        package(arguments.build)


if __name__ == "__main__":
    main()
