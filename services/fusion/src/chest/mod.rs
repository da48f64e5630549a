//! Deep-CT at work on a case. Radiology finds the lungs and windows them, and the networks run here.

mod attention;

use std::sync::Arc;

use immunofuse_domain::catalogue::CHEST_VOLUME;
use immunofuse_domain::{Block, CaseFile, ChestReport, Error, Recipe, Result, Warning, refuse};
use immunofuse_models::deep_ct::{DeepCt, SUBNETWORKS, Volume};
use serde::{Deserialize, Serialize};

use crate::bundle::sha256;
use crate::calibrator::risk_group;
use crate::inputs::heed;
use crate::model_files::{self, Read};
use crate::plan::Plan;
use crate::{ImageAccess, pictures};

/// The lungs' radiomics, and the bytes of their volume.
pub fn extract(
    access: &dyn ImageAccess,
    scan: &CaseFile,
    side: usize,
    warnings: &mut Vec<Warning>,
) -> Result<(Block, Vec<u8>)> {
    let mut block = access.extract(&Recipe::named(CHEST_VOLUME).with("side", side), std::slice::from_ref(scan))?;
    heed(&block, [].iter(), warnings)?;
    match block.attachments.pop().filter(|volume| volume.bytes.len() == Volume::byte_count(side)) {
        Some(volume) => Ok((block, volume.bytes)),
        None => Err(Error::internal("radiology gave no volume of the chest")),
    }
}

/// A trained Deep-CT as a manifest records it, and once it is loaded the networks and their file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ChestModel {
    sha256: String,
    #[serde(skip)]
    loaded: Option<Arc<(DeepCt, Vec<u8>)>>,
}

impl PartialEq for ChestModel {
    fn eq(&self, other: &Self) -> bool {
        self.sha256 == other.sha256
    }
}

impl ChestModel {
    pub fn new(networks: DeepCt) -> Result<Self> {
        let file = networks.to_bytes()?;
        Ok(Self { sha256: sha256(&file), loaded: Some(Arc::new((networks, file))) })
    }

    fn file_name(&self) -> String {
        model_files::weights_name("deep-ct", &self.sha256)
    }

    pub fn file(&self) -> Option<(String, &[u8])> {
        self.loaded.as_ref().map(|loaded| (self.file_name(), &loaded.1[..]))
    }

    pub fn load(&mut self, read: Read) -> Result<()> {
        let file = read(&self.file_name())?;
        if sha256(&file) != self.sha256 {
            refuse!("{} is damaged, or is another model's", self.file_name());
        }
        self.loaded = Some(Arc::new((DeepCt::from_bytes(&file)?, file)));
        Ok(())
    }

    pub fn score(&self, plan: &mut Plan, access: &dyn ImageAccess) -> Result<()> {
        let Some(scan) = plan.chest.take() else { return Ok(()) };
        let (networks, _) = self.loaded.as_deref().ok_or_else(|| Error::internal("Deep-CT was not loaded"))?;
        let (_, bytes) = extract(access, &scan, networks.side(), &mut plan.warnings)?;
        let volume = Volume::from_bytes(&bytes, networks.side());
        let scored = networks.score(volume.clone())?;
        plan.warnings.extend(scored.is_unfamiliar.then(|| {
            Warning::new("out_of_range", format!("{scan} is less like Deep-CT's training scans than any of them was"))
        }));
        let map = || pictures::keep(access, std::slice::from_ref(&scan), attention::map(&volume, &scored.attention)?);
        plan.chest_scored = Some(ChestReport {
            file: scan.name.clone(),
            score: scored.risk,
            group: risk_group(scored.is_high_risk).into(),
            subnetworks: SUBNETWORKS.map(str::to_owned).into_iter().zip(scored.subnetworks).collect(),
            attention_map: access.wants_pictures().then(map).transpose()?,
        });
        Ok(())
    }
}
