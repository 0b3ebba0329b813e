//! Prefill and decode, against llama-bench.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use candle_core::quantized::gguf_file::Content;
use rightshape::local::{LocalOptions, Probe};
use serde_json::{Map, Value, json};

use crate::chart::Ratios;
use crate::{Arguments, limits, summary};

const PROMPT: usize = 512;
const DECODED: usize = 32;
const DEPTH: usize = 4000;
const OURS: &str = "rightshape";

/// Prefill and decode, in tokens a second.
type Speeds = [f64; 2];

/// Returns each engine's median speeds.
pub fn compare(arguments: &Arguments, model: &Path, ratios: &mut Ratios) -> Result<Map<String, Value>> {
    let mut runs: BTreeMap<&str, Vec<Speeds>> = BTreeMap::new();
    let (work, mut ceilings) = (Work::of(model)?, Vec::<Speeds>::new());
    for _ in 0..arguments.rounds.get() {
        // A shared machine's limits drift, so each round has its own.
        let arithmetic = limits::arithmetic(arguments.threads).unwrap_or(f64::NAN);
        let memory = limits::memory(arguments.threads);
        println!("limits: {:.0} G multiply-adds and {:.1} GB a second", arithmetic / 1e9, memory / 1e9);
        ceilings.push([arithmetic / work.multiply_adds, memory / work.bytes]);
        runs.entry(OURS).or_default().push(rightshape(model, arguments.threads, 0)?);
        let peer = |folder, flags| llama_bench(folder, model, arguments.threads, flags);
        if let Some(folder) = &arguments.llama {
            let speeds = [peer(folder, "-p 512 -n 0")?[0], peer(folder, "-p 0 -n 32 -d 512")?[0]];
            runs.entry("llama.cpp").or_default().push(speeds);
        }
        if let Some(folder) = &arguments.ik {
            // Each figure is the better one of run-time repacking off and on.
            let plain = peer(folder, "-p 512 -n 0 -gp 512,32 -fa 1 -rtr 0")?;
            let repacked = peer(folder, "-p 512 -n 0 -gp 512,32 -fa 1 -rtr 1")?;
            ensure!(plain.len() == 2 && repacked.len() == 2, "ik_llama.cpp did not give two figures");
            runs.entry("ik_llama.cpp").or_default().push([0, 1].map(|index| plain[index].max(repacked[index])));
        }
    }

    let mut medians = Map::new();
    for (index, (name, label)) in [("prefill", "Prefill"), ("decode", "Decode")].into_iter().enumerate() {
        let summary_of = |engine| summary(runs[engine].iter().map(|run| run[index]).collect());
        for (&engine, rounds) in &runs {
            let (median, samples) = summary_of(engine);
            let shares = rounds.iter().zip(&ceilings).map(|(run, ceiling)| 100.0 * run[index] / ceiling[index]);
            println!("{name}, {engine}: {samples} tokens a second; {}% of the limit", summary(shares.collect()).1);
            if engine != OURS {
                ratios.add(label, engine, summary_of(OURS).0 / median);
            }
            medians.entry(engine).or_insert(json!({}))[name] = median.into();
        }
    }
    Ok(medians)
}

pub fn at_depth(arguments: &Arguments, model: &Path) -> Result<()> {
    let [prefill, decode] = rightshape(model, arguments.threads, DEPTH - PROMPT)?;
    println!("at a depth of {DEPTH}: prefill {prefill:.1} and decode {decode:.1} tokens a second");
    Ok(())
}

/// Times a prompt that follows `depth` tokens, and the tokens after it.
fn rightshape(model: &Path, threads: usize, depth: usize) -> Result<Speeds> {
    let mut options = LocalOptions::default();
    options.threads = Some(threads);
    let mut probe = Probe::with_options(model, &options)?;
    let vocabulary = probe.read(&[0]).len() as u32;
    let mut rng = fastrand::Rng::with_seed(1);
    let mut tokens = |count| Vec::from_iter((0..count).map(|_| rng.u32(..vocabulary)));
    // As llama-bench does, one prompt warms up.
    probe.read(&tokens(depth.max(PROMPT)));
    probe.truncate(depth);
    let (prompt, decoded) = (tokens(PROMPT), tokens(DECODED));
    let start = Instant::now();
    probe.read(&prompt);
    let prefill = start.elapsed();
    decoded.iter().for_each(|&token| _ = probe.read(&[token]));
    Ok([PROMPT as f64 / prefill.as_secs_f64(), DECODED as f64 / (start.elapsed() - prefill).as_secs_f64()])
}

/// The tokens a second of each test that `flags` ask for.
fn llama_bench(folder: &Path, model: &Path, threads: usize, flags: &str) -> Result<Vec<f64>> {
    let program = folder.join("llama-bench");
    let mut command = Command::new(&program);
    command.arg("-m").arg(model).args(["-o", "json", "-r", "1", "-t", &threads.to_string()]).args(flags.split(' '));
    let output = command.output().with_context(|| program.display().to_string())?;
    ensure!(output.status.success(), "llama-bench failed: {}", String::from_utf8_lossy(&output.stderr));
    // ik_llama.cpp prints other lines among its JSON.
    let text = String::from_utf8_lossy(&output.stdout);
    let speed = |line: &str| line.trim().strip_prefix("\"avg_ts\":")?.trim_matches([' ', ',']).parse().ok();
    let speeds: Vec<_> = text.lines().filter_map(speed).collect();
    ensure!(!speeds.is_empty(), "llama-bench gave no avg_ts");
    Ok(speeds)
}

/// What one token costs at the least.
struct Work {
    /// In a prompt: the layers' matrices. Attention is left out.
    multiply_adds: f64,
    /// When decoding: the weights, and a 16-bit cache of the prompt.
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
