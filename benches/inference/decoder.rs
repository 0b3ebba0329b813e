//! Prefill and decode, against llama-bench.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use candle_core::quantized::gguf_file::Content;
use rightshape::local::{LocalOptions, Probe};

use crate::{Arguments, limits, summary};

const PROMPT: usize = 512;
const DECODED: usize = 32;

pub fn compare(arguments: &Arguments, model: &Path) -> Result<()> {
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    let (mut arithmetic, mut memory) = (f64::NAN, f64::NAN);
    for _ in 0..arguments.rounds.get() {
        // A shared machine's limits drift, so the best of all rounds counts.
        arithmetic = arithmetic.max(limits::arithmetic(arguments.threads).unwrap_or(f64::NAN));
        memory = memory.max(limits::memory(arguments.threads));
        ours.push(rightshape(model, arguments.threads)?);
        if let Some(folder) = &arguments.llama {
            let run = |test: &[(&str, usize)]| llama_bench(folder, model, arguments.threads, test);
            theirs.push([run(&[("-p", PROMPT), ("-n", 0)])?, run(&[("-p", 0), ("-n", DECODED), ("-d", PROMPT)])?]);
        }
    }

    let work = Work::of(model)?;
    println!("limits: {:.0} G multiply-adds and {:.1} GB a second", arithmetic / 1e9, memory / 1e9);
    let ceilings = [arithmetic / work.multiply_adds, memory / work.bytes];
    for (index, name) in ["prefill of 512", "decode at depth 512"].into_iter().enumerate() {
        let print = |engine, runs: &[[f64; 2]]| {
            let (median, samples) = summary(runs.iter().map(|run| run[index]).collect());
            println!(
                "{name}, {engine}: {samples} tokens a second, {:.0}% of the limit",
                100.0 * median / ceilings[index]
            );
            median
        };
        let speed = print("rightshape", &ours);
        if !theirs.is_empty() {
            println!("{name}: {:.2} times", speed / print("llama.cpp", &theirs));
        }
    }
    Ok(())
}

fn rightshape(model: &Path, threads: usize) -> Result<[f64; 2]> {
    let mut options = LocalOptions::default();
    options.threads = Some(threads);
    let mut probe = Probe::with_options(model, &options)?;
    let vocabulary = probe.read(&[0]).len() as u32;
    let mut rng = fastrand::Rng::with_seed(1);
    let tokens: Vec<_> = (0..PROMPT + DECODED).map(|_| rng.u32(..vocabulary)).collect();
    probe.truncate(0);
    let start = Instant::now();
    probe.read(&tokens[..PROMPT]);
    let prefill = start.elapsed();
    tokens[PROMPT..].iter().for_each(|&token| _ = probe.read(&[token]));
    Ok([PROMPT as f64 / prefill.as_secs_f64(), DECODED as f64 / (start.elapsed() - prefill).as_secs_f64()])
}

fn llama_bench(folder: &Path, model: &Path, threads: usize, test: &[(&str, usize)]) -> Result<f64> {
    let program = folder.join("llama-bench");
    let mut command = Command::new(&program);
    command.arg("-m").arg(model).args(["-o", "json", "-r", "1", "-t", &threads.to_string()]);
    command.args(test.iter().flat_map(|(option, value)| [option.to_string(), value.to_string()]));
    let output = command.output().with_context(|| program.display().to_string())?;
    ensure!(output.status.success(), "llama-bench failed: {}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice::<serde_json::Value>(&output.stdout)?[0]["avg_ts"]
        .as_f64()
        .context("llama-bench gave no avg_ts")
}

/// What one token costs at the least.
struct Work {
    /// In a prompt: the layers' matrices. Attention is left out.
    multiply_adds: f64,
    /// When decoding: the weights, and an F16 cache of the prompt.
    bytes: f64,
}

impl Work {
    fn of(model: &Path) -> Result<Self> {
        let tensors = Content::read(&mut std::io::BufReader::new(std::fs::File::open(model)?))?.tensor_infos;
        let mut work = Self { multiply_adds: 0.0, bytes: 0.0 };
        for (name, info) in &tensors {
            let (values, dtype) = (info.shape.elem_count(), info.ggml_dtype);
            if name.starts_with("blk.") {
                work.multiply_adds += values as f64;
            }
            if name != "token_embd.weight" || !tensors.contains_key("output.weight") {
                work.bytes += (values / dtype.block_size() * dtype.type_size()) as f64;
            }
            if name.ends_with("attn_k.weight") || name.ends_with("attn_v.weight") {
                work.bytes += (2 * PROMPT * info.shape.dim(0)?) as f64;
            }
        }
        Ok(work)
    }
}
