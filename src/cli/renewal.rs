//! The options with which `calibrate` writes a gate for the run that is starting.

use std::path::Path;

use clap::parser::ValueSource;
use clap::{ArgMatches, CommandFactory};

use super::{ARGUMENTS, Cli};
use crate::task::Task;

/// The options under these headings decide what the first tier answers.
const HEADINGS: [&str; 3] = ["Task", "Reading", "Models"];
/// The first three are given for one task and one model. A gate does not cover the upper tier.
const NOT_COPIED: [&str; 4] = ["task", "schema", "model", "escalate_to"];

/// They are ready for a shell.
pub(super) fn options(task: &Task, model: &str, examples: Option<&Path>, gate: &Path) -> String {
    let matches = ARGUMENTS.get().and_then(|arguments| Cli::command().try_get_matches_from(arguments).ok());
    let given = matches.and_then(|mut matches| matches.remove_subcommand()).unwrap_or_default().1;

    let mut words = task_option(task, &given).to_vec();
    words.extend(["--model".into(), model.into()]);
    if let Some(examples) = examples {
        words.extend(["--examples".into(), examples.display().to_string()]);
    }
    words.extend(shared_options(&given));
    words.extend(["--out".into(), gate.display().to_string()]);
    words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ")
}

/// Of several tasks, the one that the gate is for. A server also has the ready ones, unasked.
fn task_option(task: &Task, given: &ArgMatches) -> [String; 2] {
    let name = &task.id().name;
    for flag in ["task", "schema"] {
        for path in values(given, flag) {
            let loaded = if flag == "task" { Task::load(&path) } else { Task::from_schema_file(&path) };
            if loaded.is_ok_and(|loaded| loaded.id().name == *name) {
                return [format!("--{flag}"), path];
            }
        }
    }
    ["--task".into(), name.clone()]
}

/// The options of this command line that `calibrate` has too.
fn shared_options(given: &ArgMatches) -> Vec<String> {
    let (command, mut words) = (Cli::command(), Vec::new());
    for option in command.find_subcommand("calibrate").into_iter().flat_map(|calibrate| calibrate.get_arguments()) {
        let (id, Some(long)) = (option.get_id().as_str(), option.get_long()) else { continue };
        let is_shared = option.get_help_heading().is_some_and(|heading| HEADINGS.contains(&heading));
        if !is_shared || NOT_COPIED.contains(&id) {
            continue;
        }
        for value in values(given, id) {
            words.push(format!("--{long}"));
            if option.get_action().takes_values() {
                words.push(value);
            }
        }
    }
    words
}

/// What the command line itself gives for an option, which this command may not have.
fn values(given: &ArgMatches, id: &str) -> Vec<String> {
    let Ok(Some(values)) = given.try_get_raw(id) else { return Vec::new() };
    if given.value_source(id) != Some(ValueSource::CommandLine) {
        return Vec::new();
    }
    values.map(|value| value.to_string_lossy().into_owned()).collect()
}

fn quoted(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./:+,=@".contains(c)) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}
