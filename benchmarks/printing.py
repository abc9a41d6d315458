"""The benchmarks' output, in Markdown."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path


def print_machine(*packages: str) -> None:
    print(f"{_processor()}, {os.cpu_count()} CPUs, Python {platform.python_version()},")
    print(", ".join(f"{name} {version(name)}" for name in packages) + ".")


def print_table(title: str, table: list[list[str]]) -> None:
    header, *rows = table
    print(f"\n### {title}\n")
    for row in (header, ["---", *["---:"] * (len(header) - 1)], *rows):
        print("|", " | ".join(row), "|", flush=True)


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return name[1] if name else platform.processor() or platform.machine()
