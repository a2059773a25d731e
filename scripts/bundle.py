"""Turns a release build into a folder that runs anywhere, without the environment that built it."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from man_pages import write_man_pages

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = Path(os.environ["CONDA_PREFIX"]).resolve()
PLUGINS = [
    "platforms/libqxcb.so",
    "platforms/libqwayland.so",
    "platforms/libqoffscreen.so",
    "platformthemes/libqxdgdesktopportal.so",
    "platforminputcontexts/libcomposeplatforminputcontextplugin.so",
    "platforminputcontexts/libibusplatforminputcontextplugin.so",
    "wayland-shell-integration/libxdg-shell.so",
    "wayland-decoration-client/*.so",
    "iconengines/*.so",
    "imageformats/*.so",
]
FONTS = ["Ubuntu-R.ttf", "Ubuntu-B.ttf", "Ubuntu-RI.ttf", "UbuntuMono-R.ttf", "UbuntuMono-B.ttf", "DejaVuSans.ttf"]
# No file of these is copied: they are compiled in or, like freetype, hold the licence of another.
ALSO_CREDITED = {"cli11", "eigen", "freetype", "libhwy", "libonnx", "nanobind", "nlohmann_json"}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def libraries_of(binary: Path) -> dict[str, Path]:
    """Those from the environment, by the names that they are loaded under. The C library stays the system's."""
    found = re.findall(r"^\s*(\S+) => (/.+) \(0x", output_of("ldd", binary), re.MULTILINE)
    paths = {name: Path(path).resolve() for name, path in found}
    return {name: path for name, path in paths.items() if path.is_relative_to(ENVIRONMENT)}


def copy_licences(taken: set[Path], folder: Path) -> None:
    """Copies the licence texts of every package that a file was taken from, and lists the packages."""
    names = {str(path.relative_to(ENVIRONMENT)) for path in taken}
    rows = ["| Package | Version | Licence |", "| --- | --- | --- |"]
    for record in sorted(ENVIRONMENT.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        if package["name"] not in ALSO_CREDITED and names.isdisjoint(package["files"]):
            continue
        unpacked = Path(package["extracted_package_dir"])
        installed = {(ENVIRONMENT / name).parent for name in package["files"] if name.startswith("share/licenses/")}
        for source in filter(Path.is_dir, [unpacked / "info/licenses", *installed]):
            shutil.copytree(source, folder / package["name"], dirs_exist_ok=True)
        if not unpacked.is_dir():
            raise SystemExit(f"The licence of {package['name']} was in {unpacked}. Remove {ENVIRONMENT} and try again.")
        rows.append(f"| {package['name']} | {package['version']} | {package.get('license', '')} |")
    for text in Path("/usr/share/common-licenses").glob("GPL-3"):  # GCC's exception and the LGPL build on it
        shutil.copy(text, folder)
    preface = "These are conda-forge's builds. Each has its sources and recipe in its feedstock there."
    (folder / "README.md").write_text("\n".join(["# Bundled packages", "", preface, "", *rows, ""]))


def make_bundle(build: Path, bundle: Path) -> None:
    output_of("cmake", "--install", build, "--strip", "--prefix", bundle)
    editor, cli = bundle / "libexec/tensorloom", bundle / "bin/tensorloom-cli"
    editor.parent.mkdir()
    (bundle / "bin/tensorloom").rename(editor)
    shutil.copy(ROOT / "packaging/launcher.sh", bundle / "bin/tensorloom")
    (editor.parent / "qt.conf").write_text("[Paths]\nPrefix = ..\nPlugins = lib/plugins\n")

    ours = [editor, cli, *(path for path in bundle.glob("lib/libtensorloom.so*") if not path.is_symlink())]
    plugins = ENVIRONMENT / "lib/qt6/plugins"
    copies = {bundle / "lib/plugins" / path.relative_to(plugins): path for it in PLUGINS for path in plugins.glob(it)}
    for binary in [*ours, *copies.values()]:
        copies |= {bundle / "lib" / name: path for name, path in libraries_of(binary).items()}
    binaries = [*ours, *copies]
    copies |= {bundle / "share/tensorloom/fonts" / name: ENVIRONMENT / "fonts" / name for name in FONTS}
    for target, source in copies.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)
    for binary in binaries:
        output_of("strip", "--strip-unneeded", binary)
        library_folder = os.path.relpath(bundle / "lib", binary.parent)
        output_of("patchelf", "--force-rpath", "--set-rpath", f"$ORIGIN/{library_folder}", binary)
    shutil.copy(ROOT / "packaging/fonts.conf", bundle / "share/tensorloom")
    copy_licences(set(copies.values()), bundle / "share/doc/tensorloom/licences")

    (bundle / "share/tensorloom/examples").mkdir()
    for name in re.findall(r"\{(.*)\}", output_of(cli, "example", "--help"))[0].split(","):
        output_of(cli, "example", name, "-o", bundle / f"share/tensorloom/examples/{name}.onnx")
    write_man_pages(bundle / "bin", bundle / "share/man/man1")
