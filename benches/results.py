"""MAF, VCF and FHIR NDJSON beside pandas, polars, cyvcf2, json and orjson, on real records repeated under new ids."""

import csv
import gzip
import json
import subprocess
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from timing import DATA, HERE, IMMUNOFUSE, Arguments, ours, peak_megabytes, peer_answer, report

Lines = Callable[[int], Iterator[str]]


def maf(per_sample: int, rows: int) -> Iterator[str]:
    header, *real = (DATA / "cohorts/msk_mind/cbioportal/data_mutations.txt").read_text().splitlines()
    names = header.split("\t")
    sample, start, end = (names.index(name) for name in ("Tumor_Sample_Barcode", "Start_Position", "End_Position"))
    yield header
    for number, cells in enumerate(islice(cycle(row.split("\t") for row in real), rows)):
        cells[sample], cells[start], cells[end] = f"P-{number // per_sample:07}-T01", str(number), str(number)
        yield "\t".join(cells)


def vcf(name: str, records: int) -> Iterator[str]:
    raw = (DATA / "genomics" / name).read_bytes()
    lines = (gzip.decompress(raw) if name.endswith(".gz") else raw).decode().splitlines()
    yield from (line for line in lines if line.startswith("#"))
    real = [line.split("\t", 2) for line in lines if not line.startswith("#")]
    for number, (contig, _, rest) in enumerate(islice(cycle(real), records)):
        yield f"{contig}\t{number + 1}\t{rest}"


def ndjson(patients: bool, lines: int) -> Iterator[str]:
    """The Synthea patient again and again: as other patients, or as the same one an hour later."""
    real = [json.loads(line) for line in (DATA / "clinical/synthea_observations.ndjson").read_text().splitlines()]
    for number, resource in enumerate(islice(cycle(real), lines)):
        turn = number // len(real)
        time = datetime.fromisoformat(resource["effectiveDateTime"]) + timedelta(hours=0 if patients else turn)
        subject = {"reference": f"Patient/p{turn if patients else 0:07}"}
        changes = {"id": f"{number:036}", "subject": subject, "effectiveDateTime": time.isoformat()}
        yield json.dumps(resource | changes, separators=(",", ":"))


def write(path: Path, lines: Iterator[str]) -> Path:
    with gzip.open(path, "wt", 6) if path.suffix == ".gz" else path.open("w") as file:
        file.writelines(f"{line}\n" for line in lines)
    return path


def reading(path: Path) -> Arguments:
    return [
        "features",
        *(["labs", "--patient=p0000000"] if path.suffix == ".ndjson" else ["genomics", "--panel=WES"]),
        path,
    ]


def our_count(command: Arguments) -> int:
    rows = list(
        csv.DictReader(subprocess.run([IMMUNOFUSE, *command], capture_output=True, text=True).stdout.split("\n"))
    )
    if command[1] == "genomics":
        return sum(int(row["nonsynonymous_count"]) for row in rows)
    return sum(bool(value) for row in rows for name, value in row.items() if name != "time")


def run(scratch: Path) -> None:
    vep, snpeff = partial(vcf, "vep_grch38_tumour_normal_hcc1395_chr1.vcf.gz"), partial(vcf, "snpeff_strelka.vcf")
    tables, parsers = ["pandas", "pandas on 2 columns", "polars on 2 columns"], ["json", "orjson"]
    inputs: list[tuple[str, str, Lines, int, list[str]]] = [
        ("MAF, {:,} rows, 300 to a sample", "a.maf", partial(maf, 300), 1_000_000, tables),
        ("MAF, {:,} rows, 12 to a sample", "a.maf", partial(maf, 12), 1_000_000, tables),
        ("MAF, {:,} rows, 300 to a sample", "a.maf", partial(maf, 300), 10_000, tables),
        ("VCF from VEP, {:,} records", "a.vcf", vep, 20_000, ["cyvcf2"]),
        ("VCF from VEP, {:,} records, gzipped", "a.vcf.gz", vep, 20_000, ["cyvcf2"]),
        ("VCF from SnpEff, {:,} records", "a.vcf", snpeff, 100_000, ["cyvcf2"]),
        ("NDJSON, one patient's labs among {:,} lines", "a.ndjson", partial(ndjson, True), 200_000, parsers),
        ("NDJSON, {:,} lines, all one patient's", "a.ndjson", partial(ndjson, False), 200_000, parsers),
    ]
    for work, name, lines, size, tools in inputs:
        path = write(scratch / name, lines(size))
        command = reading(path)
        answers = {tool: peer_answer("tables", [HERE / "results_peers.py", tool, path, "p0000000"]) for tool in tools}
        assert {answer["count"] for answer in answers.values()} == {our_count(command)}, (work, answers)
        report(work.format(size), ours(command), {tool: answer["cpu_s"] for tool, answer in answers.items()})

    growing: list[tuple[str, str, Lines, int]] = [
        ("MAF of 3,334 samples", "a.maf", lambda rows: maf(rows // 3_333, rows), 1_000_000),
        ("MAF, 300 rows to a sample", "a.maf", partial(maf, 300), 1_000_000),
        ("VCF from VEP", "a.vcf", vep, 20_000),
        ("NDJSON, one patient among many", "a.ndjson", partial(ndjson, True), 200_000),
    ]
    for work, name, lines, size in growing:
        for count in size, 10 * size:
            megabytes = peak_megabytes([IMMUNOFUSE, *reading(write(scratch / name, lines(count)))])
            print(f"Peak memory for {work}, {count:,} lines: {megabytes:.0f} MB")
