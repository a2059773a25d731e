"""Builds a wheel that holds all the libraries it needs. Called by `./dev wheel`."""

import argparse
import platform
import re
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

from bundle import ENVIRONMENT, ROOT, copy_licences, libraries_of, output_of

# auditwheel leaves these to the system, whose own may be too old. Under other names it takes them.
RENAMED = {"libstdc++.so.6": "libstdcxx_own.so.6", "libgcc_s.so.1": "libgcc_own.so.1"}


def stage_libraries(module: Path, folder: Path) -> set[Path]:
    """Has the module load copies of its libraries from `folder`. Returns the originals."""
    libraries = libraries_of(module)
    folder.mkdir()
    copies = [Path(shutil.copy(path, folder / RENAMED.get(name, name))) for name, path in libraries.items()]
    # Two C++ runtimes in one process would share their locales' facet numbers, so ours gets symbols of its own.
    listing = output_of("nm", "--dynamic", "--defined-only", libraries["libstdc++.so.6"])
    symbols = set(re.findall(r" [^A] ([^@\s]+)", listing))
    (folder / "symbols").write_text("".join(f"{name} own_{name}\n" for name in sorted(symbols)))
    for binary in [module, *copies]:
        output_of("strip", "--strip-unneeded", binary)
        output_of("patchelf", "--rename-dynamic-symbols", folder / "symbols", binary)
        for name, other in RENAMED.items():
            output_of("patchelf", "--replace-needed", name, other, binary)
        output_of("patchelf", "--force-rpath", "--set-rpath", folder, binary)
    for other in RENAMED.values():
        output_of("patchelf", "--set-soname", other, folder / other)
    return set(libraries.values())


def platform_tag(binaries: list[Path]) -> str:
    """The oldest glibc that serves. auditwheel's own tag also counts the C++ runtime, which the wheel brings along."""
    versions = re.findall(r"GLIBC_2\.(\d+)", output_of("readelf", "--version-info", *binaries))
    return f"manylinux_2_{max(map(int, versions))}_{platform.machine()}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--into", type=Path, required=True)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, python = Path(name), ENVIRONMENT / "bin/python"
        flags = ("--no-build-isolation", "--no-deps", f"--config-settings=build-dir={arguments.build}")
        output_of(python, "-m", "pip", "wheel", *flags, "--wheel-dir", folder, ROOT)
        plain = next(folder.glob("*.whl"))
        zipfile.ZipFile(plain).extractall(folder / "tree")
        module = next(folder.glob("tree/tensorloom/_core*.so"))
        taken = stage_libraries(module, folder / "libraries")
        copy_licences(taken, next(folder.glob("tree/*.dist-info")) / "licenses")
        output_of(python, "-m", "wheel", "pack", "--dest-dir", folder, folder / "tree")
        output_of("auditwheel", "repair", "--wheel-dir", folder / "repaired", plain)
        tag, repaired = platform_tag([module, *taken]), next(folder.glob("repaired/*.whl"))
        output_of(python, "-m", "wheel", "tags", "--remove", "--platform-tag", tag, repaired)
        arguments.into.mkdir(parents=True, exist_ok=True)
        print(shutil.copy(next(folder.glob("repaired/*.whl")), arguments.into), file=sys.stderr)


if __name__ == "__main__":
    main()
