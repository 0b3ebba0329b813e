//! The tables of a document, as `text --tables` prints them.

use rightshape_page::Layout;
use rightshape_page::grids::{Grid, Role, Row};

use crate::document::Document;
use crate::shape::Locale;

/// Each as a Markdown table under its title, with the role of each row that is no plain one.
pub(super) fn as_markdown(document: &Document) -> String {
    let layout = document.layout(Locale::default());
    layout.grids().iter().map(|grid| table(grid, &layout)).collect::<Vec<_>>().join("\n")
}

fn table(grid: &Grid, layout: &Layout<'_>) -> String {
    let line = |cells: Vec<String>, remark: &str| format!("| {} |{remark}\n", cells.join(" | "));
    let mut text = if grid.title.is_empty() { String::new() } else { format!("{}\n\n", layout.joined(&grid.title)) };
    text += &line(grid.columns.iter().map(|column| column.heading.join(" › ")).collect(), "");
    text += &line(vec!["---".into(); grid.columns.len()], "");
    for row in &grid.rows {
        text += &line(row.cells.iter().map(|cell| layout.cell_text(cell).replace('|', "\\|")).collect(), &remark(row));
    }
    for stray in &grid.strays {
        text += &format!("\nPerhaps a row: {}\n", layout.joined(std::slice::from_ref(stray)));
    }
    if let Some(sequel) = &grid.sequel {
        text += &format!("\nPerhaps it goes on at: {}\n", layout.joined(std::slice::from_ref(sequel)));
    }
    text
}

fn remark(row: &Row) -> String {
    let role = match row.role {
        Role::Data => "",
        Role::GroupHeading => " group heading",
        Role::Sum => " sum",
        Role::Carried => " balance",
        Role::Note => " note",
    };
    let is_unsure = row.is_unsure || row.cells.iter().any(|cell| cell.is_unsure);
    format!("{role}{}", if is_unsure { " (unsure)" } else { "" })
}
