//! The page, in a real browser. The scripts in `tests/clients` start the command themselves, so that they can kill it.

use std::path::Path;

use crate::serve::clients;

/// A PDF of one page, with a line of `text` on each line.
pub fn pdf(text: &str) -> String {
    let lines: String = text.lines().map(|line| format!("({line}) Tj 0 -24 Td ")).collect();
    let content = format!("BT /F 16 Tf 60 760 Td {lines}ET");
    let font = "<</Font <</F <</Type /Font /Subtype /Type1 /BaseFont /Helvetica>>>>>>";
    let objects = [
        "<</Type /Catalog /Pages 2 0 R>>".to_owned(),
        "<</Type /Pages /Kids [3 0 R] /Count 1>>".to_owned(),
        format!("<</Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Resources {font} /Contents 4 0 R>>"),
        format!("<</Length {}>>\nstream\n{content}\nendstream", content.len()),
    ];
    let body: String =
        objects.iter().zip(1..).map(|(object, number)| format!("{number} 0 obj\n{object}\nendobj\n")).collect();
    format!("%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF\n")
}

fn in_a_browser(script: &str, job: &str) {
    let Some((python, browser)) = clients::browser() else { return };
    clients::run(&python, script, env!("CARGO_BIN_EXE_rightshape"), &[&browser, Path::new(job)]);
}

#[test]
fn a_clerk_gets_from_a_sample_to_a_spreadsheet() {
    in_a_browser("app.py", "from_a_sample_to_a_spreadsheet");
}

#[test]
fn a_whole_job_runs_on_the_real_model() {
    in_a_browser("app.py", "with_the_smallest_model");
}

#[test]
fn a_download_shows_its_progress() {
    in_a_browser("app.py", "while_a_model_is_downloaded");
}

#[test]
fn the_access_rules_hold_for_the_page() {
    in_a_browser("app.py", "on_a_server_with_a_key");
}

#[test]
fn no_work_is_lost_and_nothing_decided_unseen() {
    in_a_browser("review.py", "decide_once_and_lose_nothing");
}

#[test]
fn a_table_is_mended_by_its_columns() {
    in_a_browser("review.py", "mend_a_table_by_its_columns");
}

#[test]
fn a_doubt_is_settled_by_keyboard_alone() {
    in_a_browser("review.py", "settle_by_keyboard_alone");
}

#[test]
fn reading_goes_on_after_a_restart() {
    in_a_browser("app.py", "across_a_restart");
}
