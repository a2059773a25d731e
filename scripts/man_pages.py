"""Makes the man pages from what the two programs say under --help, so that they cannot fall behind."""

import gzip
import os
import re
import subprocess
from pathlib import Path


def help_of(program: Path, *words: str) -> str:
    environment = os.environ | {"QT_QPA_PLATFORM": "offscreen"}
    text = subprocess.run([program, *words, "--help"], check=True, capture_output=True, text=True, env=environment)
    return re.sub(r"/\S*/(tensorloom(-cli)?)\b", r"\1", text.stdout).strip("\n")


def verbatim(text: str) -> list[str]:
    return [".nf", *("\\&" + line.replace("\\", "\\e").replace("-", "\\-") for line in text.splitlines()), ".fi"]


def write_page(folder: Path, name: str, summary: str, body: list[str], other: str) -> None:
    lines = [f".TH {name.upper()} 1", ".SH NAME", f"{name} \\- {summary}", ".SH DESCRIPTION", *body, ".SH SEE ALSO"]
    lines += [f".BR {other} (1),", "and the manual in share/doc/tensorloom where Tensorloom is installed.", ""]
    (folder / f"{name}.1.gz").write_bytes(gzip.compress("\n".join(lines).encode(), mtime=0))


def write_man_pages(programs: Path, folder: Path) -> None:
    folder.mkdir(parents=True)
    editor = verbatim(help_of(programs / "tensorloom"))
    write_page(folder, "tensorloom", "draw, inspect, run and train tensor graphs", editor, "tensorloom-cli")

    overview = help_of(programs / "tensorloom-cli")
    body = verbatim(overview)
    for command in re.findall(r"^  (\w+)", overview.partition("SUBCOMMANDS:")[2], re.MULTILINE):
        body += [f".SS {command}", *verbatim(help_of(programs / "tensorloom-cli", command))]
    body += [".SH EXIT STATUS", "0 for success, 1 where the model or the data is at fault, and 2 for wrong usage."]
    write_page(folder, "tensorloom-cli", "check, measure, run and rewrite ONNX models", body, "tensorloom")
