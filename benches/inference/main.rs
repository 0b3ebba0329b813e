//! rightshape and its peers in turn, on the same GGUF file and threads. docs/speed.md describes the method.

mod chart;
mod decoder;
mod inputs;
mod limits;
mod process;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use rightshape::local::{LocalOptions, Probe, gguf_path};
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
    /// The same for the part `trades`, with schema.json beside it
    #[arg(long)]
    trades: Option<PathBuf>,
    /// The same for the part `tables`, with a `schema` in each row
    #[arg(long)]
    tables: Option<PathBuf>,
    /// The same for the part `contracts`, with schema.json beside it
    #[arg(long)]
    contracts: Option<PathBuf>,
    /// What `maskbench --json` printed, for the chart
    #[arg(long)]
    masks: Option<PathBuf>,
    /// Draw the ratios into this SVG file, and keep them beside it as JSON
    #[arg(long)]
    chart: Option<PathBuf>,
    /// A part whose documents are not given is skipped
    #[arg(long, value_delimiter = ',', default_value = "decoder,one,many,trades,tables,contracts")]
    parts: Vec<Part>,
    /// How many documents the parts `many` and `trades` extract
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

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Part {
    /// Prefill and decode, and their shares of the machine's limits
    Decoder,
    /// rightshape alone, 4,000 tokens into a prompt
    Depth,
    /// One receipt, whole process on a second run, and its peak memory
    One,
    /// Many receipts, whole process, with their second reading
    Many,
    /// The same with a bare schema
    Trades,
    /// Five tables in PDFs
    Tables,
    /// Six long documents, by their passages and read whole
    Contracts,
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
    let mut ratios = chart::Ratios::new(Probe::with_options(&model, &LocalOptions::default())?.kernels());
    for part in &arguments.parts {
        let set = match part {
            Part::Trades => &arguments.trades,
            Part::Tables => &arguments.tables,
            Part::Contracts => &arguments.contracts,
            _ => &arguments.receipts,
        };
        let bench = process::Bench::new(&arguments, &model)?;
        match (part, set) {
            (Part::Decoder, _) => speeds = decoder::compare(&arguments, &model, &mut ratios)?,
            (Part::Depth, _) => decoder::at_depth(&arguments, &model)?,
            (_, None) => println!("skipped {part:?}: its documents were not given"),
            (Part::One, Some(set)) => bench.one(set)?,
            (Part::Many, Some(set)) => bench.receipts(set, &mut ratios)?,
            (Part::Trades, Some(set)) => bench.trades(set, &mut ratios)?,
            (Part::Tables, Some(set)) => bench.tables(set, &mut ratios)?,
            (Part::Contracts, Some(set)) => bench.contracts(set)?,
            (Part::Growth, Some(set)) => bench.growth(set)?,
        }
    }
    if let Some(output) = &arguments.masks {
        ratios.add_masks(output)?;
    }
    if let Some(chart) = &arguments.chart {
        ratios.draw(chart)?;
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
