//! CUDA against the CPU. It needs an NVIDIA GPU: `cargo test --release --features cuda --test cuda`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use candle_core::DType;
use rightshape::local::{Device, LocalModel, LocalOptions, Probe, gguf_path};
use rightshape::model::{Catalog, Completion, LocalEntry, Message, Model, ModelEntry, Request, Role};
use serde_json::{Value, json};

const FAMILIES: [&str; 9] =
    ["gemma3", "granite4", "llama3", "mistral", "phi4", "qwen2", "qwen3", "qwen3-moe", "smollm3"];
/// As in the CPU's tests. The logits reach about 4.
const TOLERANCE: f32 = 0.02;
/// Each backend rounds activations to bytes in its own way. It is the bound between our kernels and candle's.
const MOST_DIVERGENCE: f32 = 0.02;

fn fixture(name: &str) -> PathBuf {
    Path::new("tests/data/architectures").join(name)
}

fn tiny(family: &str, quantization: &str) -> LocalEntry {
    let mut entry = LocalEntry::at(fixture(family));
    entry.quantization = Some(quantization.into());
    entry
}

/// The model that `RIGHTSHAPE_TEST_MODEL` names.
fn full_size() -> LocalEntry {
    let name = std::env::var("RIGHTSHAPE_TEST_MODEL").unwrap_or("smollm2-135m".into());
    let ModelEntry::Local(entry) = Catalog::default().resolve(&name).unwrap() else { panic!("{name} is not local") };
    entry
}

fn on(device: Device) -> LocalOptions {
    let mut options = LocalOptions::default();
    options.device = device;
    options
}

fn probe(entry: &LocalEntry, device: Device) -> Probe {
    let probe = Probe::with_options(&gguf_path(entry, false).unwrap(), &on(device)).unwrap();
    assert_eq!(probe.kernels() == "CUDA", device == Device::Cuda);
    probe
}

/// The logits of `tokens`, in steps of several sizes, with a guess that is taken back.
fn in_steps(probe: &mut Probe, tokens: &[u32]) -> Vec<Vec<f32>> {
    let start = tokens.len() - 24;
    probe.truncate(0);
    if start > 0 {
        probe.read(&tokens[..start]);
    }
    let tokens = &tokens[start..];
    let before = [0..5, 5..6, 6..7].map(|step| probe.feed(&tokens[step])).concat();
    probe.feed(&[9, 8, 7, 6]);
    probe.truncate(start + 7);
    [before, [7..19, 19..20, 20..24].map(|step| probe.feed(&tokens[step])).concat()].concat()
}

/// The Kullback-Leibler divergence between the distributions of two rows of logits.
fn divergence((expected, found): (&Vec<f32>, &Vec<f32>)) -> f32 {
    let total = |logits: &[f32]| logits.iter().map(|&logit| f64::from(logit).exp()).sum::<f64>().ln();
    let (expected_total, found_total) = (total(expected), total(found));
    let term = |(&expected, &found): (&f32, &f32)| {
        let (expected, found) = (f64::from(expected) - expected_total, f64::from(found) - found_total);
        expected.exp() * (expected - found)
    };
    expected.iter().zip(found).map(term).sum::<f64>() as f32
}

fn assert_alike(what: &str, entry: &LocalEntry, lengths: &[usize]) {
    let mut probes = [Device::Cpu, Device::Cuda].map(|device| probe(entry, device));
    let (vocabulary, mut random) = (probes[0].read(&[0]).len() as u32, fastrand::Rng::with_seed(1));
    for &length in lengths {
        let tokens: Vec<_> = (0..length).map(|_| random.u32(..vocabulary)).collect();
        let [cpu, cuda] = probes.each_mut().map(|probe| in_steps(probe, &tokens));
        let mean = cpu.iter().zip(&cuda).map(divergence).sum::<f32>() / cpu.len() as f32;
        // Without this, logits that barely depend on the input would pass.
        let unrelated = cpu.iter().zip(cuda.iter().rev()).map(divergence).sum::<f32>() / cpu.len() as f32;
        println!("{what}, {length} tokens: a divergence of {mean:.6}; between different positions, {unrelated:.3}");
        assert!(mean < MOST_DIVERGENCE && mean < unrelated / 10.0, "{what}");
    }
}

fn masked(text: &str, schema: &Value, max_tokens: usize) -> Request {
    let mut request = Request::new(vec![Message::new(Role::User, text)], max_tokens);
    request.schema = Some(Arc::new(schema.clone()));
    request
}

/// The answers to requests that are decoded as one batch. Each must fit its schema.
fn together(entry: &LocalEntry, device: Device, requests: &[Request]) -> Vec<Completion> {
    let model = LocalModel::load("test", entry, &on(device)).unwrap();
    let answer = |request: &Request| {
        let answer = model.generate(request).unwrap();
        let value = serde_json::from_str(&answer.text).expect(&answer.text);
        assert!(jsonschema::is_valid(request.schema.as_ref().unwrap(), &value), "{device:?}: {value}");
        answer
    };
    std::thread::scope(|scope| {
        let calls: Vec<_> = requests.iter().map(|request| scope.spawn(|| answer(request))).collect();
        calls.into_iter().map(|call| call.join().unwrap()).collect()
    })
}

#[test]
fn each_family_matches_transformers() {
    let tensors = candle_core::safetensors::load(fixture("expected.safetensors"), &candle_core::Device::Cpu).unwrap();
    for family in FAMILIES {
        let tokens: Vec<u32> = tensors[&format!("{family}.tokens")].to_dtype(DType::U32).unwrap().to_vec1().unwrap();
        let wanted = tensors[&format!("{family}.logits")].to_vec2::<f32>().unwrap().concat();
        for entry in [tiny(family, "f32"), LocalEntry::at(fixture(&format!("{family}.gguf")))] {
            let found = in_steps(&mut probe(&entry, Device::Cuda), &tokens).concat();
            let errors: Vec<_> = found.iter().zip(&wanted).map(|(found, wanted)| (found - wanted).abs()).collect();
            println!("{family}: off by at most {:.6}", errors.iter().copied().fold(0.0, f32::max));
            assert!(found.len() == wanted.len() && errors.iter().all(|&error| error < TOLERANCE), "{family}");
        }
    }
}

#[test]
fn each_family_matches_the_cpu_when_quantised() {
    for family in FAMILIES {
        assert_alike(family, &tiny(family, "q8_0"), &[24, 200]);
    }
}

#[test]
fn masked_answers_are_the_cpus() {
    // The tiny vocabulary has no quotes, and only these digits.
    let schema = json!({"enum": [12345, 12305, 54321, 50413, 3.25, 3.51, 402, 4.105, 20.5, 2.014]});
    let texts = ["Tea 12345.50", "the total", "Read the total's 5", "is it tea"];
    let mut requests = Vec::new();
    for (text, seed) in texts.into_iter().zip(1..) {
        let [greedy, mut weighed, mut sampled] = [(); 3].map(|()| masked(text, &schema, 12));
        (weighed.weighs_choices, sampled.temperature, sampled.seed) = (true, 1.0, seed);
        requests.extend([greedy, weighed, sampled]);
    }
    for family in FAMILIES {
        let [cpu, cuda] = [Device::Cpu, Device::Cuda].map(|device| together(&tiny(family, "f32"), device, &requests));
        for (cpu, cuda) in cpu.iter().zip(&cuda) {
            assert_eq!((&cpu.text, cpu.scores.len()), (&cuda.text, cuda.scores.len()), "{family}");
            for (cpu, cuda) in cpu.scores.iter().zip(&cuda.scores) {
                assert!((cpu.log_probability - cuda.log_probability).abs() < TOLERANCE, "{cpu:?} {cuda:?}");
                assert_eq!(cpu.alternatives.len(), cuda.alternatives.len(), "{cpu:?} {cuda:?}");
            }
        }
    }
}

#[test]
fn a_full_size_model_matches_the_cpu() {
    assert_alike("full size", &full_size(), &[24, 300, 1500]);
}

#[test]
fn a_full_size_model_keeps_its_schemas_in_a_batch() {
    let properties = json!({
        "code": {"type": "string", "pattern": "^[A-Z]{2}-\\d{4}$"}, "date": {"type": "string", "format": "date"},
        "kind": {"enum": ["sale", "refund", "quote"]}, "paid": {"type": "boolean"},
    });
    let required = ["code", "date", "kind", "paid"];
    let schema =
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
    let text = |number: usize| {
        format!("{}Sale QX-204{number} of 2027-03-1{number}, paid.", "Dear reader, ".repeat(40 * number))
    };
    let requests: Vec<_> = (0..8).map(|number| masked(&text(number), &schema, 80)).collect();
    let [cpu, cuda] = [Device::Cpu, Device::Cuda].map(|device| together(&full_size(), device, &requests));
    // A near tie may fall either way, so equal answers are counted and not demanded.
    let same = cpu.iter().zip(&cuda).filter(|(cpu, cuda)| cpu.text == cuda.text).count();
    println!("{same} of {} answers are the CPU's", requests.len());
}
