"""The plainest fast way to get the same count in Python. Prints its CPU time, without imports, and the count.

python benches/results_peers.py TOOL FILE [PATIENT]
"""

import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

os.environ["POLARS_MAX_THREADS"] = "1"

import cyvcf2
import orjson
import pandas
import polars

COLUMNS = ["Tumor_Sample_Barcode", "Variant_Classification"]
CLASSES = """Missense_Mutation Nonsense_Mutation Nonstop_Mutation Frame_Shift_Del Frame_Shift_Ins In_Frame_Del
    In_Frame_Ins Splice_Site Splice_Region""".split()
TERMS = set(
    """missense_variant coding_sequence_variant stop_gained stop_lost frameshift_variant splice_acceptor_variant
    splice_donor_variant splice_region_variant splice_donor_5th_base_variant splice_donor_region_variant
    protein_altering_variant inframe_insertion inframe_deletion disruptive_inframe_deletion""".split()
)
LOINC = set("6299-2 38483-4 6690-2 789-8 718-7 4544-3 786-4 21000-5 777-3 32623-1".split())


def with_pandas(path: str, **options: Any) -> int:
    table = pandas.read_csv(path, sep="\t", **options)
    return int(table[table[COLUMNS[1]].isin(CLASSES)].groupby(COLUMNS[0], observed=True).size().sum())


def with_polars(path: str) -> int:
    table = polars.scan_csv(path, separator="\t", infer_schema=False, quote_char=None)
    counts = table.filter(polars.col(COLUMNS[1]).is_in(CLASSES)).group_by(COLUMNS[0]).len()
    return int(counts.collect()["len"].sum())


def with_cyvcf2(path: str) -> int:
    count = 0
    for record in cyvcf2.VCF(path, lazy=True):
        if record.FILTER is None:
            entries = (record.INFO.get("CSQ") or record.INFO.get("ANN")).split(",")
            count += any(not TERMS.isdisjoint(entry.split("|", 2)[1].split("&")) for entry in entries)
    return count


def observations(loads: Callable[[bytes], Any], path: str) -> int:
    results = []
    with open(path, "rb") as lines:
        for line in lines:
            resource = loads(line)
            if resource["subject"]["reference"].endswith(sys.argv[3]):
                code = resource["code"]["coding"][0]["code"]
                if code in LOINC:
                    results.append((resource["effectiveDateTime"], code, resource["valueQuantity"]["value"]))
    return len(results)


def main() -> None:
    tools: dict[str, Callable[[str], int]] = {
        "pandas": lambda path: with_pandas(path, low_memory=False),
        "pandas on 2 columns": lambda path: with_pandas(path, usecols=COLUMNS, dtype="category"),
        "polars on 2 columns": with_polars,
        "cyvcf2": with_cyvcf2,
        "json": lambda path: observations(json.loads, path),
        "orjson": lambda path: observations(orjson.loads, path),
    }
    seconds = []
    for _ in range(3):
        start = time.process_time()
        count = tools[sys.argv[1]](sys.argv[2])
        seconds.append(time.process_time() - start)
    print(json.dumps({"cpu_s": min(seconds), "count": count}))


if __name__ == "__main__":
    main()
