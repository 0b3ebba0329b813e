//! The bare decoder on the real model.

use candle_core::quantized::gguf_file::{self, Content, Value};
use candle_core::{Device, Tensor};
use candle_transformers::models::quantized_llama::ModelWeights;
use rightshape::local::{Chat, Kernels, Probe, gguf_path};

use super::generate::{RECEIPT, entry};

fn model_and_tokens() -> (std::path::PathBuf, Vec<u32>) {
    let path = gguf_path(&entry(), false).unwrap();
    let tokens = Chat::open(&path).unwrap().encode(RECEIPT)[..70].to_vec();
    (path, tokens)
}

/// The Kullback-Leibler divergence between the distributions of two rows of logits.
fn divergence(expected: &[f32], found: &[f32]) -> f32 {
    let total = |logits: &[f32]| logits.iter().map(|logit| logit.exp()).sum::<f32>().ln();
    let (expected_total, found_total) = (total(expected), total(found));
    let term = |(expected, found): (&f32, &f32)| {
        (expected - expected_total).exp() * (expected - expected_total - found + found_total)
    };
    expected.iter().zip(found).map(term).sum()
}

#[test]
fn logits_agree_with_candle_transformers() {
    let (path, tokens) = model_and_tokens();
    let (prompt, answer) = tokens[..34].split_at(30);
    let mut file = std::fs::File::open(&path).unwrap();
    let mut stock = ModelWeights::from_gguf(Content::read(&mut file).unwrap(), &mut file, &Device::Cpu).unwrap();
    let mut step = |tokens: &[u32], position| -> Vec<f32> {
        let input = Tensor::new(tokens, &Device::Cpu).unwrap().unsqueeze(0).unwrap();
        stock.forward(&input, position).unwrap().flatten_all().unwrap().to_vec1().unwrap()
    };
    let mut expected = vec![step(prompt, 0)];
    expected.extend(answer.iter().zip(prompt.len()..).map(|(&token, position)| step(&[token], position)));

    for kernels in [Kernels::Best, Kernels::Candle] {
        let mut probe = Probe::open(&path, kernels).unwrap();
        let mut found = vec![probe.read(prompt)];
        found.extend(probe.feed(answer));
        let total: f32 = expected.iter().zip(&found).map(|(expected, found)| divergence(expected, found)).sum();
        // Each engine rounds activations to bytes in its own way.
        assert!(total / (found.len() as f32) < 0.02, "{kernels:?}: {total}");
    }
}

#[test]
fn the_shape_of_a_step_changes_no_bit() {
    let (path, tokens) = model_and_tokens();
    let mut probe = Probe::open(&path, Kernels::Best).unwrap();
    if probe.kernels() == "candle" {
        return;
    }
    let expected = probe.feed(&tokens);
    probe.truncate(0);
    assert!(probe.read(&tokens[..29]) == expected[28]);
    let mut position = 29;
    for count in [1, 2, 3, 5, 7, 13] {
        probe.feed(&[9, 8, 7, 6]);
        probe.truncate(position);
        assert!(probe.feed(&tokens[position..][..count]) == expected[position..][..count], "at {position}");
        position += count;
    }
}

#[test]
fn what_cannot_run_is_refused_by_name() {
    let refusal = |metadata: &[(&str, Value)]| {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        let metadata: Vec<_> = metadata.iter().map(|(key, value)| (*key, value)).collect();
        gguf_file::write(&mut file, &metadata, &[]).unwrap();
        Probe::open(file.path(), Kernels::Best).err().unwrap().to_string()
    };
    let architecture = |name: &str| ("general.architecture", Value::String(name.into()));
    assert!(refusal(&[architecture("mamba")]).contains("the architecture `mamba` is not supported"));
    assert!(refusal(&[architecture("granitehybrid")]).contains("`granitehybrid` is not supported"));
    assert!(refusal(&[architecture("llama"), ("llama.expert_count", Value::U32(8))]).contains("mixture of experts"));
    assert!(refusal(&[architecture("llama"), ("llama.embedding_length", Value::U32(0))]).contains("embedding_length"));
}
