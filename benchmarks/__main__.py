"""Run the benchmarks and print their table. Exits with 1 if a floor is missed."""

import argparse
import sys
from dataclasses import asdict

import orjson

from benchmarks import corpus, library, operations, quality, report, scale, serving, streaming
from benchmarks.lab import Lab
from benchmarks.measure import Row, note

SECTIONS = {
    "passages": ("Passages", library.passages),
    "filters": ("Filters", library.filters),
    "long": ("Long documents", library.long),
    "chinese": ("Chinese", library.chinese),
    "small": ("A small index", library.small),
    "kafka": ("Kafka", streaming.kafka),
    "http": ("HTTP", serving.http),
    "operations": ("Other operations", operations.operations),
    "tenfold": ("Ten times the corpus", scale.tenfold),
}
_RESULTS = corpus.FOLDER / "results.json"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}; default: all")
    parser.add_argument("--write-docs", action="store_true", help="put each section's last run in docs/performance.md")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"unknown section {min(unknown)}")
    if not corpus.DATA.exists():
        note(f"{corpus.DATA} is absent, so the search log's queries and DRCD are left out.")
    results = orjson.loads(_RESULTS.read_bytes()) if _RESULTS.exists() else {}
    with Lab() as lab:
        for name in arguments.sections or ([] if arguments.write_docs else SECTIONS):
            lab.section, measure = SECTIONS[name]
            measure(lab)
            results[name] = [asdict(row) for row in lab.rows if row.section == lab.section]
            _RESULTS.write_bytes(orjson.dumps(results))
    print(report.table(lab.rows))
    if arguments.write_docs:
        if missing := [name for name in SECTIONS if name not in results]:
            parser.error(f"the docs are left as they are, since these sections have no run here: {' '.join(missing)}")
        report.write_docs([Row(**row) for name in SECTIONS for row in results[name]])
    elif not arguments.sections and corpus.DATA.exists():
        print(quality.table(sorted(file.parent for file in corpus.DATA.glob("*/qrels.tsv"))))
    return int(not all(row.reaches(row.floor) for row in lab.rows))


if __name__ == "__main__":
    sys.exit(main())
