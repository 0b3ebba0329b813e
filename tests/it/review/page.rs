//! The page, in a real browser. The scripts in `tests/clients` start the command themselves, so that they can kill it.

use std::path::Path;

use crate::serve::clients;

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
