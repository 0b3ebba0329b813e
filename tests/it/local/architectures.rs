//! Each model family against `transformers`, on the tiny random models of `tests/data/architectures/generate.py`.

use std::path::{Path, PathBuf};

use candle_core::{DType, Device, Tensor};
use rightshape::local::{Chat, Kernels, Probe, gguf_path};
use rightshape::model::{LocalEntry, Message, Role};

const FAMILIES: [&str; 11] = [
    "gemma3",
    "gemma3-vision",
    "granite3",
    "granite4",
    "llama3",
    "mistral",
    "phi4",
    "qwen2",
    "qwen3",
    "qwen3-moe",
    "smollm3",
];
/// Logits reach about 4; the KV cache is F16.
const TOLERANCE: f32 = 0.02;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/architectures").join(name)
}

fn expected(family: &str, what: &str) -> Tensor {
    let tensors = candle_core::safetensors::load(fixture("expected.safetensors"), &Device::Cpu).unwrap();
    tensors[&format!("{family}.{what}")].clone()
}

fn expected_ids(family: &str, what: &str) -> Vec<u32> {
    expected(family, what).to_dtype(DType::U32).unwrap().to_vec1().unwrap()
}

fn quantised(family: &str, quantization: &str) -> PathBuf {
    let mut entry = LocalEntry::default();
    (entry.path, entry.quantization) = (Some(fixture(family)), Some(quantization.into()));
    gguf_path(&entry, true).unwrap()
}

fn converted(family: &str) -> PathBuf {
    quantised(family, "f32")
}

#[track_caller]
fn assert_close(logits: &[Vec<f32>], wanted: &Tensor, tolerance: f32, path: &Path) {
    let wanted: Vec<Vec<f32>> = wanted.to_vec2().unwrap();
    assert_eq!(logits.concat().len(), wanted.concat().len());
    for (position, (got, wanted)) in logits.iter().zip(&wanted).enumerate() {
        let is_close = got.iter().zip(wanted).all(|(got, wanted)| (got - wanted).abs() < tolerance);
        assert!(is_close, "{}, position {position}: {got:?} is not {wanted:?}", path.display());
    }
}

/// `decode` must return the logits of every position, for every family, file format and set of kernels.
fn check(decode: impl Fn(&mut Probe, &[u32]) -> Vec<Vec<f32>>) {
    for family in FAMILIES {
        for path in [converted(family), fixture(&format!("{family}.gguf"))] {
            for kernels in [Kernels::Best, Kernels::Candle] {
                let logits = decode(&mut Probe::open(&path, kernels).unwrap(), &expected_ids(family, "tokens"));
                assert_close(&logits, &expected(family, "logits"), TOLERANCE, &path);
            }
        }
    }
}

#[test]
fn one_step_matches_transformers() {
    check(|model, tokens| model.feed(tokens));
}

#[test]
fn several_steps_match_transformers() {
    check(|model, tokens| [0..5, 5..6, 6..7, 7..19, 19..20, 20..24].map(|step| model.feed(&tokens[step])).concat());
}

#[test]
fn a_truncated_cache_matches_transformers() {
    check(|model, tokens| {
        let kept = model.feed(&tokens[..11]);
        model.feed(&[9, 8, 7, 6, 5, 4, 3, 2, 1, 0]);
        model.truncate(11);
        [kept, model.feed(&tokens[11..])].concat()
    });
}

#[test]
fn a_short_context_takes_the_short_factors_of_long_rope() {
    let tokens = &expected_ids("phi4", "tokens")[..16];
    for path in [converted("phi4"), fixture("phi4.gguf")] {
        for kernels in [Kernels::Best, Kernels::Candle] {
            let logits = Probe::with_context(&path, kernels, tokens.len()).unwrap().feed(tokens);
            assert_close(&logits, &expected("phi4", "short_logits"), TOLERANCE, &path);
        }
    }
}

#[test]
fn quantised_experts_stay_near_transformers() {
    let (path, tokens) = (quantised("qwen3-moe", "q8_0"), expected_ids("qwen3-moe", "tokens"));
    let wanted: Vec<f32> = expected("qwen3-moe", "logits").flatten_all().unwrap().to_vec1().unwrap();
    for kernels in [Kernels::Best, Kernels::Candle] {
        let logits = Probe::open(&path, kernels).unwrap().feed(&tokens).concat();
        // Rounding may send a token to another expert, so only the mean is bounded.
        let error = logits.iter().zip(&wanted).map(|(got, wanted)| (got - wanted).abs()).sum::<f32>();
        assert!(error / (wanted.len() as f32) < 0.05, "{kernels:?}: {error}");
    }
}

#[test]
fn the_rest_of_a_step_changes_no_bit_in_any_family() {
    for family in FAMILIES {
        let mut model = Probe::open(&quantised(family, "q8_0"), Kernels::Best).unwrap();
        let tokens = expected_ids(family, "tokens").repeat(3);
        let together = model.feed(&tokens);
        model.truncate(0);
        let alone: Vec<_> = tokens.iter().flat_map(|&token| model.feed(&[token])).collect();
        assert!(together == alone || model.kernels() == "candle", "{family}");
    }
}

#[test]
fn prompts_match_transformers() {
    let messages = [
        Message::new(Role::System, "Read the total. "),
        Message::new(Role::User, "Tea  12345.50\nthe total's 12345.50"),
    ];
    for family in FAMILIES {
        let chat = Chat::open(&converted(family)).unwrap();
        assert_eq!(chat.prompt(&messages, 1).unwrap().tokens, expected_ids(family, "prompt"), "{family}");
        assert_eq!((chat.token_bytes().len(), chat.end_tokens()), (96, &[1][..]));
    }
}
