//! Writes `docs/commands.md` from the command's help, and holds the other pages to it.

use clap::{Arg, ArgAction, Command};

use super::{assert_is_current, code_blocks, pages, read};

const OPENING: &str = "\
# Commands and flags

<!-- Written from the command's help: RIGHTSHAPE_WRITE_DOCS=1 cargo quick-test --test it manual::flags -->

This is what `rightshape COMMAND --help` prints, with [shared flags](#shared-flags) listed once. `--out` always names what a
command makes, and `--records` a run that it takes answers from.
";
/// For shared flags that the help gives no heading.
const GENERAL: &str = "General";

/// A flag that several commands describe in the same words.
struct Shared<'a> {
    heading: &'a str,
    commands: Vec<&'a str>,
    row: String,
}

fn definition() -> Command {
    let mut definition = rightshape::cli::definition();
    definition.build();
    definition
}

fn own_arguments(command: &Command) -> impl Iterator<Item = &Arg> {
    command.get_arguments().filter(|own| !own.is_global_set() && !matches!(own.get_action(), ArgAction::Help))
}

fn row(argument: &Arg) -> String {
    let mut help = argument.get_help().unwrap_or_else(|| panic!("{argument} has no help")).to_string();
    if argument.get_action().takes_values() {
        let choices: Vec<_> = argument.get_possible_values().iter().map(|own| own.get_name().to_owned()).collect();
        if !choices.is_empty() {
            help += &format!(" [{}]", choices.join(", "));
        }
        if let [default] = argument.get_default_values() {
            help += &format!(" [default: {}]", default.display());
        }
    }
    if let Some(variable) = argument.get_env() {
        help += &format!(" [env: {}]", variable.display());
    }
    let name = argument.to_string().replace(['<', '>'], "");
    format!("| `{}` | {} |\n", name.replace('|', "\\|"), help.replace('|', "\\|"))
}

fn table(rows: impl IntoIterator<Item = String>) -> String {
    let rows: String = rows.into_iter().collect();
    if rows.is_empty() { rows } else { format!("\n| Argument | Meaning |\n|---|---|\n{rows}") }
}

/// In the order of their first appearance.
fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = Vec::new();
    for item in items {
        if !seen.contains(&item) {
            seen.push(item);
        }
    }
    seen
}

fn shared_flags<'a>(commands: &[&'a Command]) -> Vec<Shared<'a>> {
    let mut flags: Vec<Shared<'a>> = Vec::new();
    for &command in commands {
        for flag in own_arguments(command).filter(|own| !own.is_positional()) {
            let (row, heading) = (row(flag), flag.get_help_heading().unwrap_or(GENERAL));
            match flags.iter_mut().find(|known| known.row == row) {
                Some(known) => known.commands.push(command.get_name()),
                None => flags.push(Shared { heading, commands: vec![command.get_name()], row }),
            }
        }
    }
    flags.retain(|flag| flag.commands.len() > 1);
    flags
}

fn command_section(command: &Command, shared: &[Shared<'_>]) -> String {
    let (name, about) = (command.get_name(), command.get_about().unwrap());
    let usage = command.clone().render_usage().to_string().replace("Usage: ", "").replace(" [OPTIONS]", "");
    let own = own_arguments(command).map(row).filter(|row| shared.iter().all(|flag| flag.row != *row));
    let mut section = format!("\n## {name}\n\n{about}.\n\n    {usage}\n{}", table(own));

    let headings = distinct(shared.iter().filter(|flag| flag.commands.contains(&name)).map(|flag| flag.heading));
    let link = |heading: &&str| format!("[{heading}](#{})", heading.to_lowercase().replace(' ', "-"));
    if !headings.is_empty() {
        section += &format!("\nShared: {}.\n", headings.iter().map(link).collect::<Vec<_>>().join(", "));
    }
    section
}

fn reference(definition: &Command) -> String {
    let commands: Vec<_> =
        definition.get_subcommands().filter(|own| !own.is_hide_set() && own.get_name() != "help").collect();
    let shared = shared_flags(&commands);
    let mut page = OPENING.to_owned();
    page.extend(commands.iter().map(|command| command_section(command, &shared)));

    page += "\n## Shared flags\n\nFor every command:\n";
    page += &table(definition.get_arguments().filter(|flag| flag.is_global_set()).map(row));
    for heading in distinct(shared.iter().map(|flag| flag.heading)) {
        page += &format!("\n### {heading}\n");
        let flags = shared.iter().filter(|flag| flag.heading == heading);
        for takers in distinct(flags.clone().map(|flag| &flag.commands)) {
            page += &format!("\nFor `{}`:\n", takers.join("`, `"));
            page += &table(flags.clone().filter(|flag| flag.commands == *takers).map(|flag| flag.row.clone()));
        }
    }
    page
}

#[test]
fn the_list_of_flags_is_the_commands_own_help() {
    assert_is_current("docs/commands.md", &reference(&definition()));
}

#[test]
fn every_command_line_in_the_manual_has_flags_that_exist() {
    let (definition, mut lines, mut faults) = (definition(), 0, Vec::new());
    for page in pages() {
        let text = read(&page).replace("\\\n", "");
        for line in code_blocks(&text).flat_map(|(_, block)| block.lines()) {
            let mut words = line.split_whitespace().skip_while(|word| *word != "rightshape").skip(1);
            let Some(command) = words.next().and_then(|name| definition.find_subcommand(name)) else { continue };
            lines += 1;
            let words = words.take_while(|word| !["|", "&&", "#"].contains(word));
            for flag in words.filter_map(|word| word.strip_prefix("--")?.split('=').next()) {
                if command.get_arguments().all(|own| own.get_long() != Some(flag)) {
                    faults.push(format!("{page}: `{}` has no --{flag}", command.get_name()));
                }
            }
        }
    }
    assert!(lines > 0 && faults.is_empty(), "{faults:#?}");
}
