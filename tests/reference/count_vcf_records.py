"""Counts each annotated VCF's passing records with a plain parser, for tests/reference/genomics.rs.

    python tests/reference/count_vcf_records.py VCF...

The first count uses the classes of the data's SOURCES.md, and so can be checked against it. The second uses TMB's.
"""

import gzip
import re
import sys
from pathlib import Path

BOTH = "missense|stop_gained|stop_lost|frameshift|inframe_|protein_altering|splice_(donor|acceptor)_variant"
PUBLISHED = re.compile(f"{BOTH}|start_lost")
TMB = re.compile(f"{BOTH}|splice_region|splice_donor_(5th_base|region)|coding_sequence_variant")

for path in map(Path, sys.argv[1:]):
    text = (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode()
    records = [line.split("\t") for line in text.splitlines() if line.count("\t") >= 7 and line[0] != "#"]
    passing = [record[7] for record in records if record[6] in ("PASS", ".")]
    print(path.name, *(sum(bool(terms.search(info)) for info in passing) for terms in (PUBLISHED, TMB)))
