"""`fastcosmo data`: fetch the published catalogues, and say what is where."""

import argparse
import os

from ..datasets.named import PUBLISHED
from .report import Report

HELP = "download the published catalogues, check them and say where they are"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--list", action="store_true", help="only say what is there, and download nothing")


def run(args: argparse.Namespace) -> Report:
    from ..datasets import store

    folder = store.folder()
    chosen = "from FASTCOSMO_DATA" if os.environ.get("FASTCOSMO_DATA") else "your cache; FASTCOSMO_DATA sets another"
    report = Report([f"Data folder: {folder} ({chosen})"], {"folder": str(folder), "files": {}})
    width = max(map(len, store.SOURCES))
    for name, source in store.SOURCES.items():
        state: str = store.status(name)
        if state != "present" and not args.list:
            store.fetch(name, args.progress)
            state = "downloaded"
        report.lines.append(f"  {name:{width}}  {state}" + (f": {source.urls[0]}" if state == "missing" else ""))
        report.numbers["files"][name] = {"status": state, "path": str(folder / name), **vars(source)}
    report.lines += ["", "Sets, by the names that commands take:"]
    report.numbers["sets"] = {}
    for name, each in PUBLISHED.items():
        files = [file for file in store.SOURCES if file.startswith(f"{each.folder}/")]
        lacking = {report.numbers["files"][file]["status"] for file in files} & {"missing", "damaged"}
        state = "ships" if each.folder is None else min(lacking, default="present")
        report.lines.append(f"  {name:15}{each.kind:14}{state:9}{each.title}")
        report.numbers["sets"][name] = {"kind": each.kind, "title": each.title, "status": state, "files": files}
    return report
