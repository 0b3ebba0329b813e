//! rightshape and its peers in turn, on the same GGUF file and threads. docs/speed.md describes the method.

mod decoder;
mod limits;
mod process;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use rightshape::local::gguf_path;
use rightshape::model::{Catalog, ModelEntry};

#[derive(Parser)]
struct Arguments {
    /// A local model's name, or a GGUF file
    #[arg(long, default_value = "smollm2-135m")]
    model: String,
    /// The folder that holds llama.cpp's llama-bench and llama-server; without a peer only rightshape runs
    #[arg(long)]
    llama: Option<PathBuf>,
    /// The folder that holds ik_llama.cpp's llama-bench
    #[arg(long)]
    ik: Option<PathBuf>,
    /// End with one line of JSON: each engine's prefill and decode, in tokens a second
    #[arg(long)]
    json: bool,
    /// A .jsonl file of receipts, which the parts `one`, `many` and `growth` need
    #[arg(long)]
    receipts: Option<PathBuf>,
    #[arg(long, value_delimiter = ',', default_value = "decoder,one,many")]
    parts: Vec<Part>,
    /// How many receipts the part `many` extracts
    #[arg(long, default_value_t = 20)]
    count: usize,
    /// The slot counts that llama-server is tried with
    #[arg(long, value_delimiter = ',', default_value = "1,4,8")]
    slots: Vec<usize>,
    /// How often `decoder` and `one` take turns; the median counts
    #[arg(long, default_value = "3")]
    rounds: std::num::NonZeroUsize,
    #[arg(long, default_value_t = candle_core::utils::get_num_threads())]
    threads: usize,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// Prefill and decode, and their shares of the machine's limits
    Decoder,
    /// rightshape alone, 4,000 tokens into a prompt
    Depth,
    /// One receipt, whole process on a second run, and its peak memory
    One,
    /// Many receipts, whole process, with their second reading
    Many,
    /// rightshape at ten times the documents and ten times the length
    Growth,
}

fn main() -> anyhow::Result<()> {
    let arguments = Arguments::parse();
    let ModelEntry::Local(entry) = Catalog::default().resolve(&arguments.model)? else {
        anyhow::bail!("{} is not a local model", arguments.model);
    };
    let model = gguf_path(&entry, false)?;
    println!("{}, {:.0} MB, {} threads", model.display(), model.metadata()?.len() as f64 / 1e6, arguments.threads);
    let mut speeds = serde_json::Map::new();
    for part in &arguments.parts {
        match (part, &arguments.receipts) {
            (Part::Decoder, _) => speeds = decoder::compare(&arguments, &model)?,
            (Part::Depth, _) => decoder::at_depth(&arguments, &model)?,
            (_, None) => println!("skipped: a part that needs --receipts"),
            (Part::One, Some(receipts)) => process::Bench::new(&arguments, &model, receipts)?.one()?,
            (Part::Many, Some(receipts)) => process::Bench::new(&arguments, &model, receipts)?.many()?,
            (Part::Growth, Some(receipts)) => process::Bench::new(&arguments, &model, receipts)?.growth()?,
        }
    }
    if arguments.json {
        println!("{}", serde_json::Value::Object(speeds));
    }
    Ok(())
}

/// The median, and all samples in words.
fn summary(mut samples: Vec<f64>) -> (f64, String) {
    let listed: Vec<_> = samples.iter().map(|sample| format!("{sample:.1}")).collect();
    samples.sort_by(f64::total_cmp);
    let median = (samples[samples.len() / 2] + samples[(samples.len() - 1) / 2]) / 2.0;
    (median, format!("{median:.1} ({})", listed.join(", ")))
}
