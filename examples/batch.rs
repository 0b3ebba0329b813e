//! A resumable batch under a gate, with no `cli` feature. Run it twice: the second time, nothing is left to do.
//!
//! ```sh
//! cargo run --release --no-default-features --features local,remote,documents --example batch -- \
//!     none examples/invoices/schema.json examples/invoices/history.jsonl examples/invoices/inbox out
//! ```

use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rightshape::cascade::{RunFile, Tier};
use rightshape::document::Reader;
use rightshape::eval::{Calibration, export_csv};
use rightshape::local::LocalOptions;
use rightshape::model::Catalog;
use rightshape::run::Batch;
use rightshape::task::{Examples, Gate};
use rightshape::{Cascade, Task};

const MAX_ERROR: f64 = 0.1;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [model, task, labelled, inbox, out] = &arguments[..] else {
        return Err("give MODEL TASK LABELLED.jsonl INBOX OUT_FOLDER".into());
    };
    let (reader, out) = (Reader::new(), Path::new(out));
    let model = Tier::new(model, &Catalog::default(), LocalOptions::default())?;
    let run = RunFile::open(out.join("run.jsonl"))?;

    let task = Task::load(task)?;
    let labelled = reader.read(&[PathBuf::from(labelled)]).collect::<Result<Vec<_>, _>>()?;
    let examples = Examples::learn(&task, labelled)?;
    let task = task.with_examples(examples);
    let gate = gate(&task, &model, &out.join("gate.json"))?;
    println!("{gate}");
    let task = task.with_gate(gate);

    let cascade = Cascade::new(model);
    Batch::new(&cascade, &task).kept_in(&run).read(&reader, &[inbox.into()], |_, outcome| {
        let when = if outcome.is_new { "now" } else { "before" };
        println!("{}: {:?}, {when}", outcome.record.id, outcome.record.status);
        Ok::<_, Box<dyn Error>>(())
    })?;
    run.finish()?;
    Ok(export_csv(out.join("run.jsonl"), std::fs::File::create(out.join("run.csv"))?)?)
}

/// The gate at `path`, which is calibrated on the task's own examples the first time.
fn gate(task: &Task, model: &Arc<Tier>, path: &Path) -> Result<Gate, Box<dyn Error>> {
    if !path.exists() {
        let gate = Calibration::new(task, Vec::new(), MAX_ERROR, true)?.run(model.clone(), None, |_, _| {})?;
        std::fs::write(path, serde_json::to_string_pretty(&gate)?)?;
    }
    Ok(Gate::load(path)?)
}
