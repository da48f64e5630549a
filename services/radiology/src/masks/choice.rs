//! Which structures are lesions, and at which site. A structure set also holds organs and planning volumes, whose
//! texture must never be taken for a tumour's.

use immunofuse_domain::{LesionSites, Result, Site, Warning, refuse, table};

use super::Structure;

/// RECIST follows five lesions, and a full segmentation a few dozen.
const MAX_LESIONS: usize = 100;
const STRUCTURES_LISTED: usize = 20;
const LESION_WORDS: &str = "gtv gtvp gtvt gtvn tumor tumour tumors tumours lesion lesions nodule nodules mass neoplasm \
    carcinoma primary met mets metastasis metastases node nodes nodal ln";
const PLANNING_WORDS: &str = "ptv ctv itv igtv ptvp ptvn ctvp ctvn prv margin ring external support fixation bolus \
    avoidance marker isocenter dose irrad treated couch table";
const ORGAN_WORDS: &str = "organ body skin patient lung lungs lobe heart cord spinal spinalcord myelum canal esophagus \
    oesophagus trachea bronchus carina aorta artery vein vessel vessels plexus liver kidney spleen stomach thyroid \
    rib ribs bone vertebra vertebrae muscle chestwall wall mediastinum breast";

pub struct Chosen<'a> {
    pub structure: &'a Structure,
    pub site: Option<Site>,
    /// Set if it may not be a lesion.
    pub doubt: Option<Warning>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Lesion,
    Other,
    Unknown,
}

fn words(text: Option<&String>) -> Vec<String> {
    let lower = text.map(|text| text.to_lowercase()).unwrap_or_default();
    lower.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

fn first_of(list: &str, words: &[String]) -> Option<usize> {
    words.iter().position(|word| list.split(' ').any(|known| known == word))
}

fn role(structure: &Structure) -> Role {
    let (name, kind) = (words(structure.name.as_ref()), words(structure.kind.as_ref()));
    let either = |list| first_of(list, &name).or(first_of(list, &kind)).is_some();
    // Planners write "Lungs-GTV" for an organ less the tumour, and "GTV+5" for a tumour with a margin.
    let is_remainder = first_of(ORGAN_WORDS, &name).zip(first_of("gtv", &name)).is_some_and(|(organ, gtv)| organ < gtv);
    let is_derived = is_remainder || structure.name.as_ref().is_some_and(|name| name.contains('+'));
    if either(PLANNING_WORDS) || (is_remainder && first_of(LESION_WORDS, &kind).is_none()) {
        Role::Other
    } else if either(LESION_WORDS) {
        if is_derived { Role::Unknown } else { Role::Lesion }
    } else if either(ORGAN_WORDS) {
        Role::Other
    } else {
        Role::Unknown
    }
}

/// Only what the name says outright. "Lung" in a name does not tell parenchyma from pleura.
fn named_site(structure: &Structure) -> Option<Site> {
    let name = words(structure.name.as_ref());
    let sites = [
        ("parenchymal", Site::Parenchymal),
        ("pleura pleural", Site::Pleural),
        ("gtvn ln lymph node nodes nodal", Site::Nodal),
    ];
    sites.into_iter().find(|(list, _)| first_of(list, &name).is_some()).map(|(_, site)| site)
}

fn listed<'a>(structures: impl IntoIterator<Item = &'a Structure>) -> String {
    let mut names: Vec<String> = structures.into_iter().take(STRUCTURES_LISTED + 1).map(Structure::to_string).collect();
    names.iter_mut().skip(STRUCTURES_LISTED).for_each(|more| *more = "and more".into());
    names.join(", ")
}

/// The one structure with this label or, failing that, this name.
fn find<'a>(structures: &'a [Structure], wanted: &str) -> Result<&'a Structure> {
    let by_label = structures.iter().find(|structure| structure.label.to_string() == wanted);
    let has_name =
        |structure: &&Structure| structure.name.as_ref().is_some_and(|name| table::key(name) == table::key(wanted));
    match (by_label, &structures.iter().filter(has_name).collect::<Vec<_>>()[..]) {
        (Some(structure), _) | (None, &[structure]) => Ok(structure),
        (None, []) => refuse!("has no label {wanted}; it has {}", listed(structures)),
        (None, several) => {
            refuse!("has several structures named {wanted}; use a label: {}", listed(several.iter().copied()))
        }
    }
}

/// Those that are not plainly something else. Where the names leave doubt, no prediction is made until a user decides.
fn by_name(structures: &[Structure]) -> Vec<Chosen<'_>> {
    let roles: Vec<Role> = structures.iter().map(role).collect();
    let (all_other, all_unknown) =
        (roles.iter().all(|role| *role == Role::Other), roles.iter().all(|role| *role == Role::Unknown));
    let kept = structures.iter().zip(roles).filter(|(_, role)| all_other || *role != Role::Other);
    let chosen = |(structure, role)| {
        let message =
            format!("structure {structure} is not named as a lesion; list the lesions in the mask's lesion_sites");
        let doubt = (role != Role::Lesion && !all_unknown).then(|| Warning::new(Warning::UNCONFIRMED_LESION, message));
        Chosen { structure, site: named_site(structure), doubt }
    };
    kept.map(chosen).collect()
}

/// The lesions in order of label, and a note of what was left out. `only` asks for one structure, whatever it is.
pub fn choose<'a>(
    structures: &'a [Structure],
    sites: Option<&str>,
    only: Option<&str>,
) -> Result<(Vec<Chosen<'a>>, Option<Warning>)> {
    let sites: Option<LesionSites> = sites.map(str::parse).transpose()?;
    let confirmed =
        |structure, site: Option<Site>| Chosen { structure, site: site.or(named_site(structure)), doubt: None };
    let mut chosen = match &sites {
        Some(LesionSites::Listed(list)) => {
            list.iter().map(|(wanted, site)| Ok(confirmed(find(structures, wanted)?, *site))).collect::<Result<_>>()?
        }
        _ => by_name(structures),
    };
    chosen.sort_by_key(|lesion| lesion.structure.label);
    if let Some(twice) = chosen.windows(2).find(|pair| pair[0].structure.label == pair[1].structure.label) {
        refuse!("has structure {} listed twice in lesion_sites", twice[0].structure);
    }
    let place =
        |structure: &Structure| chosen.binary_search_by_key(&structure.label, |lesion| lesion.structure.label).ok();
    let left_out = listed(structures.iter().filter(|structure| only.is_none() && place(structure).is_none()));
    if let Some(structure) = only.map(|only| find(structures, only)).transpose()? {
        chosen = vec![confirmed(structure, place(structure).and_then(|place| chosen[place].site))];
    }
    if let Some(LesionSites::All(site)) = sites {
        chosen.iter_mut().for_each(|lesion| lesion.site = Some(site));
    }
    if !(1..=MAX_LESIONS).contains(&chosen.len()) {
        refuse!("has {} lesions; name from 1 to {MAX_LESIONS} in lesion_sites", chosen.len());
    }
    let note = Warning::new("set_aside", format!("set aside as not lesions: {left_out}"));
    Ok((chosen, (!left_out.is_empty()).then_some(note)))
}
