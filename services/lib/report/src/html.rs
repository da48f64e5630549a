use maud::{DOCTYPE, Html, html};

use crate::{Block, Document, Frame};

impl Block {
    fn markup(&self) -> Html {
        match self {
            Self::Paragraph(text) => html! { p { (text) } },
            Self::List(items) => html! { ul { @for item in items { li { (item) } } } },
            Self::Facts(facts) => html! { dl { @for (name, value) in facts { dt { (name) } dd { (value) } } } },
            Self::Table(rows) => html! {
                div.scroll { table {
                    thead { @for header in rows.iter().take(1) { tr { @for cell in header { th scope="col" { (cell) } } } } }
                    tbody { @for row in rows.iter().skip(1) { tr { @for cell in row { td { (cell) } } } } }
                } }
            },
            Self::Charts(charts) => html! { div.charts { @for chart in charts { (chart.in_frame(&Frame::USUAL)) } } },
            Self::Forest(forest) => forest.markup(),
        }
    }
}

/// A whole page, with the plots' style and then its own. It can load nothing, and run nothing.
pub fn page(title: &str, style: Html, body: Html) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:";
                title { (title) }
                style { (Html::from_already_escaped_const(include_str!("plots.css"))) (style) }
            }
            body { (body) }
        }
    };
    page.into_string()
}

impl Document {
    pub fn html(&self) -> String {
        let body = html! {
            h1 { (self.title) }
            @for section in &self.sections {
                section {
                    h2 { (section.title) }
                    @for block in &section.blocks { (block.markup()) }
                }
            }
            footer { (self.footer) }
        };
        page(&self.title, Html::from_already_escaped_const(include_str!("page.css")), body)
    }
}
