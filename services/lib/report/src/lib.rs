//! Tables and plots as one self-contained HTML page, or as plain text. It knows nothing of what they are about.
//!
//! All text goes through maud, which escapes it. A page has no script, and loads nothing.

mod axis;
mod chart;
mod forest;
mod gauge;
mod html;
mod text;

pub use axis::Axis;
pub use chart::{Chart, Frame, Mark, Point, Series};
pub use forest::{Forest, ForestRow};
pub use gauge::{Gauge, leaning};
pub use html::page;

pub struct Document {
    pub title: String,
    pub sections: Vec<Section>,
    pub footer: String,
}

pub struct Section {
    pub title: String,
    /// Whether the plain text has it too.
    pub is_brief: bool,
    pub blocks: Vec<Block>,
}

pub enum Block {
    Paragraph(String),
    List(Vec<String>),
    /// Names and their values.
    Facts(Vec<(String, String)>),
    /// The first row is the header.
    Table(Vec<Vec<String>>),
    /// Side by side, as the page allows.
    Charts(Vec<Chart>),
    Forest(Forest),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_in_any_text_stays_text() {
        let text = || "<script>\"&".to_owned();
        let axis = || Axis::linear(&text(), 0.0, 1.0);
        let series = Series { name: text(), mark: Mark::Steps, points: vec![Point::at(0.0, 1.0)], at_risk: vec![3] };
        let row = ForestRow { label: text(), estimate: Some([0.5, 0.1, 7.0]), figures: text() };
        let blocks = vec![
            Block::Paragraph(text()),
            Block::List(vec![text()]),
            Block::Facts(vec![(text(), text())]),
            Block::Table(vec![vec![text()]; 2]),
            Block::Charts(vec![Chart { title: text(), x: axis(), y: axis(), series: vec![series] }]),
            Block::Forest(Forest { title: text(), axis: axis(), null: 0.5, rows: vec![row] }),
        ];
        let page = Document {
            title: text(),
            sections: vec![Section { title: text(), is_brief: true, blocks }],
            footer: text(),
        };
        assert!(!page.html().contains("<script") && page.html().matches("&lt;script&gt;&quot;&amp;").count() > 15);
    }
}
