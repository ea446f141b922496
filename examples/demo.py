"""`make demo`: map the bundled site, or the one given, into the folder `demo`."""

import csv
import os
import shlex
import sys
from pathlib import Path

from showing import open_report, serve_gazette, webweft

from webweft.crawlers.runtime.console import table

SHOWN = ("outcome", "status", "depth", "inlinks", "url", "title")

domain = sys.argv[1] if len(sys.argv) > 1 else serve_gazette()
Path("demo").mkdir(exist_ok=True)
os.chdir("demo")

webweft(f"crawl sitemap -a domain={shlex.quote(domain)}")
webweft("export pages -O map.csv")
webweft("report -O report.html")

with Path("map.csv").open(encoding="utf-8", newline="") as file:
    rows = [[row[column][:70] for column in SHOWN] for row in csv.DictReader(file)]
print(f"\n{table([SHOWN, *rows[:25]])}\nAll {len(rows):,} rows are in demo/map.csv.")
open_report("report.html")
