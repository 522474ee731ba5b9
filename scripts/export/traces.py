"""Cut the simulations' traces out of a folder of recorded timings. Usage: traces.py FOLDER

Each recording is a CSV of successive runs of a traced MobileNetV3-small on a shared two-core VM.
"""

from __future__ import annotations

import csv
import sys
from pathlib import Path

TRACES = Path(__file__).resolve().parents[2] / "tests" / "simulation" / "traces"
WARM_UP = 30
COLUMNS = {
    "steady-allocator": ["thread_cpu_us"],
    "system-allocator": ["thread_cpu_us"],
    "busy-neighbours": ["thread_cpu_us", "wall_us"],
    "paired": ["process", "a_us", "b_us"],
}


def main(folder: Path) -> None:
    TRACES.mkdir(exist_ok=True)
    for name, columns in COLUMNS.items():
        seen: dict[str | None, int] = {}
        with (
            (folder / f"{name}.csv").open() as source,
            (TRACES / f"{name}.csv").open("w") as excerpt,
        ):
            print(",".join(columns), file=excerpt)
            for row in csv.DictReader(source):
                process = row.get("process")
                seen[process] = seen.get(process, 0) + 1
                if seen[process] > WARM_UP:
                    print(",".join(row[column] for column in columns), file=excerpt)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
