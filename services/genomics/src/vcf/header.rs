//! What a VCF's header says: the build, the layout of its annotations, and which column is the tumour.

use immunofuse_domain::{Result, refuse, table};

use super::annotation::Layout;
use crate::exon_14::Build;

pub const FIXED_COLUMNS: usize = 9;
const CHROMOSOME_7_LENGTHS: [(&str, Build); 2] = [("159138663", Build::Grch37), ("159345973", Build::Grch38)];

#[derive(Default)]
pub struct Header {
    /// A contig's length is surer than a name.
    by_length: Option<Build>,
    by_name: Option<Build>,
    pub layouts: Vec<Layout>,
    tumours: Vec<String>,
    normals: Vec<String>,
}

/// Places among the sample columns.
#[derive(Default)]
pub struct Roles {
    pub tumour: Option<usize>,
    pub normal: Option<usize>,
    /// The normal is only the other of two columns.
    pub normal_is_assumed: bool,
    pub had_normal: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Tumour,
    Normal,
}

pub fn is_chromosome_7(contig: &str) -> bool {
    contig == "7" || contig.eq_ignore_ascii_case("chr7") || contig.starts_with("NC_000007.")
}

/// A value in `<ID=7,length=159138663>`.
fn attribute<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    line.split(['<', ',', '>', ' '])
        .find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
        .map(|value| value.trim_matches('"'))
}

/// By words such as `TUMOR`, `N_1`, `T01` and `P7T`, or TCGA's sample type.
fn role_by_name(name: &str) -> Option<Role> {
    let key = table::key(name);
    let words: Vec<&str> = key.split('_').collect();
    if let ["tcga", _, _, kind, ..] = words[..] {
        return Some(if kind.starts_with('0') { Role::Tumour } else { Role::Normal });
    }
    let says = |whole: &[&str], letter: char| {
        words.iter().any(|word| {
            let bare = word.trim_end_matches(|c: char| c.is_ascii_digit());
            let is_marked = bare
                .strip_suffix(letter)
                .is_some_and(|before| before.chars().last().is_none_or(|c| c.is_ascii_digit()));
            is_marked || whole.iter().any(|whole| word.contains(whole))
        })
    };
    match (says(&["tumor", "tumour", "somatic"], 't'), says(&["normal", "germline", "blood", "pbmc"], 'n')) {
        (true, false) => Some(Role::Tumour),
        (false, true) => Some(Role::Normal),
        _ => None,
    }
}

impl Header {
    pub fn take(&mut self, line: &str) {
        let Some((key, value)) = line.trim_start_matches('#').split_once('=') else { return };
        match key {
            "INFO" => self.layouts.extend(attribute(value, "ID").and_then(|id| Layout::declared(id, value))),
            "contig" if attribute(value, "ID").is_some_and(is_chromosome_7) => {
                let known = CHROMOSOME_7_LENGTHS.iter().find(|(length, _)| attribute(value, "length") == Some(length));
                self.by_length = known.map(|(_, build)| *build);
                self.by_name = self.by_name.or_else(|| Build::named(value));
            }
            "reference" | "assembly" | "VEP" | "SnpEffCmd" => {
                self.by_name = self.by_name.or_else(|| Build::named(value))
            }
            "tumor_sample" => self.tumours.push(value.trim().to_owned()),
            "normal_sample" => self.normals.push(value.trim().to_owned()),
            "PEDIGREE" => {
                self.tumours.extend(attribute(value, "Derived").map(str::to_owned));
                self.normals.extend(attribute(value, "Original").map(str::to_owned));
            }
            _ => {}
        }
    }

    pub fn build(&self) -> Option<Build> {
        self.by_length.or(self.by_name)
    }

    /// The order of the columns is never evidence: callers differ.
    pub fn roles(&self, names: &[&str], wanted: Option<&str>) -> Result<Roles> {
        let declared = |name: &str| {
            let is_in = |listed: &[String]| listed.iter().any(|one| one == name);
            is_in(&self.tumours).then_some(Role::Tumour).or(is_in(&self.normals).then_some(Role::Normal))
        };
        let roles: Vec<Option<Role>> = names.iter().map(|name| declared(name).or_else(|| role_by_name(name))).collect();
        let only = |is_it: &dyn Fn(usize) -> bool| {
            let mut places = (0..names.len()).filter(|&place| is_it(place));
            places.next().filter(|_| places.next().is_none())
        };
        let tumour = only(&|place| Some(names[place]) == wanted)
            .or_else(|| only(&|place| declared(names[place]) == Some(Role::Tumour)))
            .or_else(|| only(&|place| roles[place] == Some(Role::Tumour)))
            .or_else(|| only(&|place| roles[place] != Some(Role::Normal)));
        let tumour = match tumour {
            _ if names.is_empty() => return Ok(Roles { had_normal: !self.normals.is_empty(), ..Roles::default() }),
            Some(place) if declared(names[place]) == Some(Role::Normal) => {
                refuse!("its header says that {} is the normal, and not the tumour", names[place])
            }
            Some(place) => place,
            None => {
                let some = names[..names.len().min(4)].join(", ");
                refuse!("does not say which of its samples ({some}) is the tumour; name it in tumour_sample")
            }
        };
        let named = only(&|place| place != tumour && declared(names[place]) == Some(Role::Normal))
            .or_else(|| only(&|place| place != tumour && roles[place] == Some(Role::Normal)));
        let normal = named.or_else(|| only(&|place| names.len() == 2 && place != tumour && roles[place].is_none()));
        let had_normal = normal.is_some() || !self.normals.is_empty();
        Ok(Roles { tumour: Some(tumour), normal, normal_is_assumed: normal != named, had_normal })
    }
}
