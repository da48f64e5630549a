//! The signs, in a MAF or a VCF, that a call is the tumour's own.

/// vcf2maf adds this to calls that passed their caller, as a remark.
pub const COMMON: &str = "common_variant";

/// Fewer reads than this may be errors of sequencing.
const MIN_READS: u64 = 3;

/// Of one allele in one sample.
#[derive(Clone, Copy)]
pub struct Reads {
    pub variant: u64,
    pub all: u64,
}

impl Reads {
    pub fn reach(self, percent: u64) -> bool {
        self.variant >= MIN_READS && 100 * self.variant >= percent * self.all
    }

    /// An inherited allele has half of a normal's reads. Tumour cells in the blood give far fewer.
    pub fn is_inherited(self) -> bool {
        self.reach(20)
    }
}

pub fn read_count(text: &str) -> Option<u64> {
    text.strip_suffix(".0").unwrap_or(text).parse::<u32>().ok().map(u64::from)
}

/// QUAL is not looked at: callers disagree on its scale, and some leave it empty.
#[inline]
pub fn passes(filter: &str) -> bool {
    let is_harmless = |tag: &str| ["PASS", ".", "", COMMON].iter().any(|known| tag.eq_ignore_ascii_case(known));
    filter == "PASS" || filter.split([';', ',']).all(is_harmless)
}

/// Loss of heterozygosity is an inherited allele too.
#[inline]
pub fn means_germline(status: &str) -> bool {
    ["germline", "likely germline", "loh", "likelyloh", "strongloh", "afdiff"]
        .iter()
        .any(|word| status.eq_ignore_ascii_case(word))
}
