//! PD-L1 texture from an immunohistochemistry slide, after Vanguri et al. 2022. It may not depend on tokio, tonic or
//! any other service.

mod ihc;
mod mask;
mod moments;
mod picture;
mod rescale;
mod slide;
mod stains;
mod texture;
mod tissue;

use immunofuse_domain::{Block, CaseFile, Extractor, FileKind, Recipe, Result, Service, refuse};
use mask::Mask;
use slide::Slide;
use stains::Stains;

pub struct Pathology;

fn open_slide(file: &CaseFile) -> Result<Slide> {
    file.read(|path| Slide::open(path, file.facts.mpp))
}

impl Extractor for Pathology {
    fn revision(&self) -> u32 {
        1
    }

    fn inspect(&self, file: &CaseFile) -> Result<String> {
        if file.kind == FileKind::IhcMask {
            let [width, height] = file.read(Mask::read)?.size;
            return Ok(format!("a mask of {width} x {height} pixels"));
        }
        let slide = open_slide(file)?;
        let [width, height] = slide.size;
        Ok(format!("a slide of {width} x {height} pixels of {} um", slide.mpp))
    }

    fn extract(&self, recipe: &Recipe, files: &[CaseFile]) -> Result<Block> {
        recipe.check(Service::Pathology, &["stains"])?;
        let stains = recipe.settings.get("stains").map_or(Stains::DEFAULT, String::as_str);
        let (slides, masks): (Vec<_>, Vec<_>) = files.iter().partition(|file| file.kind == FileKind::IhcSlide);
        let ([slide_file], [] | [_]) = (&slides[..], &masks[..]) else {
            refuse!("IHC texture needs one ihc_slide and at most one ihc_mask; draw every tumour region in one mask");
        };
        let slide = open_slide(slide_file)?;
        let read_mask = |file: &&CaseFile| file.read(|path| Mask::read(path)?.over(slide.size));
        let (mask, vectors) = (masks.first().map(read_mask).transpose()?, Stains::parse(stains)?);
        let (columns, row) = slide_file.read(|_| ihc::measure(&slide, mask.as_ref(), &vectors))?;
        Ok(Block::new(recipe.clone().with("stains", stains), columns, vec![row], Vec::new()))
    }
}

#[cfg(test)]
mod tests;
