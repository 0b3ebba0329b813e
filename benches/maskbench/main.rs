//! Runs mask engines over schemas with valid and invalid instances, on one thread. `docs/speed.md` explains the figures.

mod engines;
mod inputs;
mod page;
mod report;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use engines::{Engine, Session};
use inputs::{Case, Tokens};
use report::{Outcome, Run, Tally};
use rightshape::mask::KeyOrder;

const USAGE: &str =
    "usage: cargo bench [--features peers] --bench maskbench -- [CASES.jsonl[.gz] TOKENS.jsonl[.gz]] [OPTIONS]

With no files it runs on the ready tasks.

  --json           end with one line of JSON
  --any-order      let rightshape take keys in any order
  --engine NAME    run only this engine: rightshape or llguidance
  --every N        run only every Nth schema
  --end-of-text ID the token that ends the text [default: 128001 if that is a control token, else the last one]
  --failures FILE  list the schemas that the first engine does not pass
  --times FILE     list each schema's times for the first engine
  --page FILE      instead of the cases, time masks that allow only the words of this text";

type Fallible<T> = Result<T, Box<dyn Error>>;

#[derive(Default)]
struct Options {
    files: Vec<PathBuf>,
    json: bool,
    key_order: KeyOrder,
    engine: Option<String>,
    every: usize,
    end_of_text: Option<u32>,
    failures: Option<PathBuf>,
    times: Option<PathBuf>,
    page: Option<PathBuf>,
}

fn options() -> Fallible<Options> {
    let (mut options, mut arguments) = (Options::default(), std::env::args().skip(1));
    while let Some(argument) = arguments.next() {
        let mut value = || arguments.next().ok_or_else(|| format!("{argument} needs a value"));
        match argument.as_str() {
            "--bench" => {}
            "--json" => options.json = true,
            "--any-order" => options.key_order = KeyOrder::Any,
            "--engine" => options.engine = Some(value()?),
            "--every" => options.every = value()?.parse().map_err(|_| "--every needs a whole number")?,
            "--end-of-text" => {
                options.end_of_text = Some(value()?.parse().map_err(|_| "--end-of-text needs a token id")?)
            }
            "--failures" => options.failures = Some(value()?.into()),
            "--times" => options.times = Some(value()?.into()),
            "--page" => options.page = Some(value()?.into()),
            _ if argument.starts_with('-') => return Err(USAGE.into()),
            _ => options.files.push(argument.into()),
        }
    }
    Ok(options)
}

fn micros_since(start: Instant) -> f32 {
    start.elapsed().as_secs_f32() * 1e6
}

/// Whether the engine takes each token and then the end of text.
fn feed(session: &mut dyn Session, tokens: &[u32], end_of_text: u32, samples: &mut Vec<f32>) -> bool {
    let takes_all = tokens.iter().all(|&token| {
        let start = Instant::now();
        let is_taken = session.allows(token) && session.commit(token);
        samples.push(micros_since(start));
        is_taken
    });
    takes_all && session.allows(end_of_text)
}

fn run_case(engine: &dyn Engine, case: &Case, tokens: &Tokens) -> Run {
    let start = Instant::now();
    let compiled = engine.start(case.schema.get());
    let mut run = Run { first_mask: micros_since(start), masks: Vec::new(), outcome: Outcome::Passing };
    let first = match compiled {
        Ok(first) => first,
        Err(reason) => return Run { outcome: Outcome::Refused(reason), ..run },
    };
    for (index, test) in case.tests.iter().enumerate() {
        let ids = test.tokens.clone().or_else(|| tokens.single_bytes(&test.text));
        let is_accepted = ids.is_some_and(|ids| feed(&mut *first.fork(), &ids, tokens.end_of_text, &mut run.masks));
        if is_accepted && !test.valid {
            run.outcome = Outcome::InvalidAccepted(index);
        } else if !is_accepted && test.valid && run.outcome == Outcome::Passing {
            run.outcome = Outcome::ValidRejected(index);
        }
    }
    run
}

fn run() -> Fallible<()> {
    let options = options()?;
    let (cases, tokens) = match &options.files[..] {
        [] => inputs::ready_tasks()?,
        [cases, tokens] => (inputs::cases(cases)?, inputs::tokens(tokens, options.end_of_text)?),
        _ => return Err(USAGE.into()),
    };
    if let Some(path) = &options.page {
        return page::run(path, &tokens);
    }
    let mut entrants = Vec::new();
    for &(name, build) in
        engines::ALL.iter().filter(|engine| options.engine.as_ref().is_none_or(|only| only == engine.0))
    {
        let (start, before) = (Instant::now(), report::memory_mb("VmRSS"));
        let engine = build(&tokens, options.key_order)?;
        let grown = report::memory_mb("VmRSS").zip(before).map(|(after, before)| after - before);
        entrants.push((engine, Tally::new(name, micros_since(start) / 1e3, grown)));
    }
    if entrants.is_empty() {
        return Err("no such engine in this build; llguidance needs `--features peers`".into());
    }
    let (mut failures, mut times) = (String::new(), String::new());
    for case in cases.step_by(options.every.max(1)) {
        let case = case?;
        let runs: Vec<Run> = entrants.iter().map(|(engine, _)| run_case(&**engine, &case, &tokens)).collect();
        failures.extend(runs[0].outcome.line(&case.id));
        times.push_str(&runs[0].line(&case.id));
        let is_timed = runs.iter().all(|run| run.outcome == Outcome::Passing);
        entrants.iter_mut().zip(runs).for_each(|((engine, tally), run)| tally.add(run, is_timed, engine.cache_bytes()));
    }
    for (path, text) in [(options.failures, failures), (options.times, times)] {
        if let Some(path) = path {
            std::fs::write(&path, text).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        }
    }
    report::print(entrants.into_iter().map(|(_, tally)| tally).collect(), options.json);
    Ok(())
}

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::from(2)
        },
        |()| ExitCode::SUCCESS,
    )
}
