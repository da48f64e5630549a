use crate::{Block, Document};

fn aligned(rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().filter_map(|row| Some(row.get(column)?.chars().count())).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells: String =
            row.iter().zip(&widths).map(|(cell, width)| format!("{cell:<0$}  ", *width.min(&200))).collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}

impl Block {
    /// Only what is laid out in columns.
    fn text(&self) -> Option<String> {
        let rows: Vec<Vec<String>> = match self {
            Self::Facts(facts) => facts.iter().map(|(name, value)| vec![name.clone(), value.clone()]).collect(),
            Self::Table(rows) => rows.clone(),
            Self::Forest(forest) => {
                let rows: Vec<_> = forest.rows.iter().map(|row| vec![row.label.clone(), row.figures.clone()]).collect();
                return Some(format!("{}\n{}", forest.title, aligned(&rows)));
            }
            Self::Paragraph(_) | Self::List(_) | Self::Charts(_) => return None,
        };
        Some(aligned(&rows))
    }
}

impl Document {
    /// The tables of the brief sections.
    pub fn text(&self) -> String {
        let brief = self.sections.iter().enumerate().filter(|(_, section)| section.is_brief);
        let sections = brief.map(|(place, section)| {
            let blocks = section.blocks.iter().filter_map(Block::text).collect::<Vec<_>>().join("\n");
            if place == 0 { blocks } else { format!("\n{}\n{blocks}", section.title) }
        });
        sections.collect()
    }
}
