"""Checks formatting and runs the linters. Called by `./dev lint` and `./dev format`."""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from layering import INCLUDE, breaches

ROOT = Path(__file__).resolve().parent.parent
SHELL_SCRIPTS = ["dev", ".ci/run", "packaging/launcher.sh"]
PRECOMPILED = re.compile(r'-include "?(/.+?cmake_pch\.hxx)')
PRECOMPILING = threading.Lock()


def project_files(*patterns: str) -> list[str]:
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", *patterns]
    names = subprocess.run(listing, cwd=ROOT, check=True, capture_output=True, text=True).stdout.splitlines()
    return [name for name in names if (ROOT / name).exists()]


def passes(*command: str) -> bool:
    return subprocess.run(command, cwd=ROOT, check=False).returncode == 0


@cache
def includes_of(path: Path) -> list[Path]:
    return [ROOT / name for name in INCLUDE.findall(path.read_text()) if (ROOT / name).exists()]


def fingerprint(source: Path, flags: list[str]) -> str:
    """Changes with anything that can change clang-tidy's verdict on `source`."""
    files = [ROOT / ".clang-tidy", ROOT / "packaging/environment.yml", source]
    for file in files:
        files.extend(header for header in includes_of(file) if header not in files)
    contents = b"".join([" ".join(flags).encode(), *(file.read_bytes() for file in files)])
    return hashlib.sha256(contents.replace(bytes(ROOT), b"")).hexdigest()


def clang_flags(command: str) -> list[str]:
    """The flags of a GCC command that decide what the code means."""
    words = iter(shlex.split(command))
    flags = [f"-isystem{os.environ['CONDA_PREFIX']}/include", "-fPIC"]
    for word in words:
        if word == "-isystem":
            flags.append(word + next(words))
        elif word.startswith(("-I", "-D", "-std=")):
            flags.append(word)
    return flags


@cache
def precompiled(header: Path, flags: tuple[str, ...]) -> Path:
    """Clang's own build of a target's precompiled header, which nearly halves clang-tidy's time."""
    output = header.with_name(f"tidy_{hashlib.sha256(' '.join(flags).encode()).hexdigest()[:8]}.pch")
    command = ["clang", "--no-default-config", "-x", "c++-header", "-c", "-fpch-instantiate-templates", "-w"]
    subprocess.run([*command, *flags, header, "-o", output], check=True)
    return output


def tidy(source: Path, command: str, verdicts: Path) -> bool:
    flags = clang_flags(command)
    passed_before = verdicts / fingerprint(source, flags)
    if passed_before.exists():
        return True
    if header := PRECOMPILED.search(command):
        with PRECOMPILING:
            flags += ["-include-pch", str(precompiled(Path(header[1]), tuple(flags)))]
    done = subprocess.run(["clang-tidy", "--quiet", source, "--", *flags], check=False, capture_output=True, text=True)
    if done.returncode != 0:
        print(done.stdout or done.stderr, flush=True)
        return False
    passed_before.touch()
    return True


def compile_commands(build: Path) -> dict[Path, str]:
    entries = json.loads((build / "compile_commands.json").read_text())
    return {Path(entry["file"]): entry["command"] for entry in entries}


def sources_in(unit: Path) -> list[Path]:
    """The files of one of the build's batches, or else `unit` itself."""
    return includes_of(unit) if unit.parent.name == "Unity" else [unit]


def units_to_tidy(build: Path, only: list[Path]) -> dict[Path, str]:
    """The build's batches take under half the time. A file under `only` is read alone, which shows missing includes."""
    commands = compile_commands(build)
    unit_of = {source: unit for unit in commands for source in sources_in(unit)}
    sources = [ROOT / name for name in project_files("*.cpp")]
    if only:
        return {source: commands[unit_of[source]] for source in sources if any(map(source.is_relative_to, only))}
    return {unit_of[source]: commands[unit_of[source]] for source in sources}


def is_layered(names: list[str]) -> bool:
    found = list(breaches(ROOT, names))
    for breach in found:
        print(breach)
    return not found


def tidy_all(build: Path, verdicts: Path, only: list[Path]) -> bool:
    verdicts.mkdir(parents=True, exist_ok=True)
    units = units_to_tidy(build, only)
    with ThreadPoolExecutor(int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", os.cpu_count() or 1))) as pool:
        results = list(pool.map(lambda unit: tidy(unit, units[unit], verdicts), units))
    print(f"clang-tidy: {sum(results)} of {len(results)} files and batches are clean")
    return all(results)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--format", action="store_true", help="rewrite the files instead of checking them")
    parser.add_argument("--build", type=Path, help="the folder with compile_commands.json")
    parser.add_argument("--cache", type=Path, help="where clang-tidy's verdicts are kept")
    parser.add_argument("only", nargs="*", type=Path, help="files or folders for clang-tidy to read one by one")
    args = parser.parse_args()
    cpp, python = project_files("*.cpp", "*.h"), project_files("*.py")
    if args.format:
        return 0 if passes("clang-format", "-i", *cpp) and passes("ruff", "format", "--quiet", *python) else 1
    results = [
        passes("clang-format", "--dry-run", "--Werror", *cpp),
        passes("ruff", "format", "--quiet", "--check", *python),
        passes("ruff", "check", "--quiet", *python),
        passes("mypy", "--no-error-summary", *(name for name in python if not name.startswith("tests/"))),
        passes("shellcheck", *SHELL_SCRIPTS),
        is_layered(cpp),
        tidy_all(args.build, args.cache, [path.resolve() for path in args.only]),
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
