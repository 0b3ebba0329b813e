//! Downloading, converting, caching and carrying models. Each test has caches of its own.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use candle_core::quantized::GgmlDType;
use candle_core::quantized::gguf_file::Content;
use candle_core::{Device, Tensor};
use rightshape::local::{Chat, cache_dir, gguf_path, pull};
use rightshape::model::{Catalog, LocalEntry, Message, ModelEntry, Role};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::environment::{rerun, step};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/architectures").join(name)
}

fn at(path: &Path) -> LocalEntry {
    let mut entry = LocalEntry::default();
    entry.path = Some(path.into());
    entry
}

fn on_hub(repo: &str) -> LocalEntry {
    let mut entry = LocalEntry::default();
    entry.repo = Some(repo.into());
    entry
}

fn refusal(entry: &LocalEntry) -> String {
    gguf_path(entry, false).unwrap_err().to_string()
}

#[track_caller]
fn assert_says(message: &str, part: &str) {
    assert!(message.contains(part), "`{part}` is not in: {message}");
}

/// Runs `test` in a process with an empty cache, and gives it an empty folder.
fn with_own_cache(test: impl FnOnce(&Path)) {
    let folder = tempfile::tempdir().unwrap();
    match step() {
        Some(_) => test(folder.path()),
        None => rerun("test", &[("RIGHTSHAPE_CACHE", &folder.path())]),
    }
}

fn copy_of(family: &str, folder: &Path) -> PathBuf {
    let copy = tempfile::tempdir_in(folder).unwrap().keep();
    for file in fs::read_dir(fixture(family)).unwrap().flatten() {
        fs::copy(file.path(), copy.join(file.file_name())).unwrap();
    }
    copy
}

fn edit_config(model: &Path, edit: impl FnOnce(&mut Value)) {
    let mut config = serde_json::from_slice(&fs::read(model.join("config.json")).unwrap()).unwrap();
    edit(&mut config);
    fs::write(model.join("config.json"), config.to_string()).unwrap();
}

fn tensor(path: &Path, name: &str) -> (GgmlDType, Vec<f32>) {
    let mut file = fs::File::open(path).unwrap();
    let tensor = Content::read(&mut file).unwrap().tensor(&mut file, name, &Device::Cpu).unwrap();
    (tensor.dtype(), tensor.dequantize(&Device::Cpu).unwrap().flatten_all().unwrap().to_vec1().unwrap())
}

#[test]
fn a_model_is_converted_once_and_again_when_it_changes() {
    with_own_cache(|folder| {
        let model = copy_of("mistral", folder);
        let paths: Vec<PathBuf> = std::thread::scope(|scope| {
            let racers = [(); 4].map(|()| scope.spawn(|| gguf_path(&at(&model), true).unwrap()));
            racers.map(|racer| racer.join().unwrap()).into()
        });
        let written = fs::metadata(&paths[0]).unwrap().modified().unwrap();
        let by_shard = gguf_path(&at(&model.join("model-00002-of-00002.safetensors")), true).unwrap();
        assert!(paths.iter().all(|path| *path == by_shard));
        assert_eq!(fs::metadata(&by_shard).unwrap().modified().unwrap(), written);
        assert_eq!(fs::read_dir(cache_dir().join("converted")).unwrap().count(), 1);

        edit_config(&model, |config| config["sliding_window"] = Value::Null);
        assert_ne!(gguf_path(&at(&model), true).unwrap(), by_shard);
    });
}

#[test]
fn the_older_form_of_rope_scaling_converts_alike() {
    with_own_cache(|folder| {
        let model = copy_of("llama3", folder);
        edit_config(&model, |config| {
            config["rope_theta"] = config["rope_parameters"].as_object_mut().unwrap().remove("rope_theta").unwrap();
            config["rope_scaling"] = config["rope_parameters"].take();
        });
        let (_, ours) = tensor(&gguf_path(&at(&model), true).unwrap(), "rope_freqs.weight");
        let (_, theirs) = tensor(&fixture("llama3.gguf"), "rope_freqs.weight");
        assert!(ours.len() == 8 && ours.iter().zip(&theirs).all(|(a, b)| (a - b).abs() < 1e-4), "{ours:?} {theirs:?}");
    });
}

#[test]
fn the_older_forms_of_gemma_and_phi_convert_alike() {
    with_own_cache(|folder| {
        let keys = |model: &Path| {
            let mut file = fs::File::open(gguf_path(&at(model), true).unwrap()).unwrap();
            let mut metadata = Content::read(&mut file).unwrap().metadata;
            metadata.remove("general.name");
            metadata.into_iter().map(|(key, value)| (key, format!("{value:?}"))).collect::<BTreeMap<_, _>>()
        };
        let gemma = copy_of("gemma3", folder);
        edit_config(&gemma, |config| {
            let settings = config.as_object_mut().unwrap();
            for key in ["rope_parameters", "layer_types", "tie_word_embeddings"] {
                settings.remove(key).unwrap();
            }
            config["rope_theta"] = 50.0.into();
            config["rope_scaling"] = json!({"rope_type": "linear", "factor": 8.0});
            *config = json!({"model_type": "gemma3", "text_config": config});
        });
        assert_eq!(keys(&gemma), keys(&fixture("gemma3")));

        let phi = copy_of("phi4", folder);
        edit_config(&phi, |config| {
            let rope = config["rope_parameters"].take();
            (config["rope_theta"], config["partial_rotary_factor"]) = (500.0.into(), 0.75.into());
            config["rope_scaling"] =
                json!({"type": "longrope", "short_factor": rope["short_factor"], "long_factor": rope["long_factor"]});
        });
        assert_eq!(keys(&phi), keys(&fixture("phi4")));
    });
}

#[test]
fn every_end_token_of_the_generation_config_ends_an_answer() {
    with_own_cache(|folder| {
        let model = copy_of("llama3", folder);
        fs::write(model.join("generation_config.json"), r#"{"eos_token_id": [1, 2, 7]}"#).unwrap();
        let mut ends = Chat::open(&gguf_path(&at(&model), true).unwrap()).unwrap().end_tokens().to_vec();
        ends.sort();
        assert_eq!(ends, [1, 2, 7]);
    });
}

#[test]
fn a_stored_head_that_differs_outranks_tied_embeddings() {
    with_own_cache(|folder| {
        let model = copy_of("llama3", folder);
        edit_config(&model, |config| config["tie_word_embeddings"] = true.into());
        let path = gguf_path(&at(&model), true).unwrap();
        assert_ne!(tensor(&path, "output.weight").1, tensor(&path, "token_embd.weight").1);
    });
}

#[test]
fn a_template_may_mark_generations_and_sees_a_fixed_date_and_no_thinking() {
    with_own_cache(|folder| {
        let prompt = |template: &str| {
            let model = copy_of("smollm3", folder);
            fs::write(model.join("chat_template.jinja"), format!("{template}{{{{ messages[0].content }}}}")).unwrap();
            let chat = Chat::open(&gguf_path(&at(&model), true).unwrap()).unwrap();
            chat.prompt(&[Message::new(Role::User, "Tea")], 0).unwrap().tokens
        };
        let template = "{%- generation -%} {{ strftime_now('%d%m') }} {%- endgeneration %}\
                        {{ '5' if enable_thinking is not defined or enable_thinking }}";
        assert_eq!(prompt(template), prompt("0101"));
    });
}

#[test]
fn q4_k_mixes_types_by_role_and_row_width() {
    with_own_cache(|folder| {
        let model = copy_of("qwen3", folder);
        edit_config(&model, |config| config["intermediate_size"] = 256.into());
        let mut weights = candle_core::safetensors::load(model.join("model.safetensors"), &Device::Cpu).unwrap();
        let mut random = fastrand::Rng::with_seed(3);
        let values: Vec<f32> = (0..32 * 256).map(|_| random.f32() - 0.5).collect();
        for (name, weight) in weights.iter_mut().filter(|(name, _)| name.contains("mlp")) {
            let shape = if name.contains("down") { (32, 256) } else { (256, 32) };
            *weight = Tensor::from_slice(&values, shape, &Device::Cpu).unwrap();
        }
        candle_core::safetensors::save(&weights, model.join("model.safetensors")).unwrap();

        let mut entry = at(&model);
        entry.quantization = Some("Q4_K_M".into());
        let path = gguf_path(&entry, true).unwrap();
        for (name, wanted, tolerance) in [
            ("blk.0.ffn_down.weight", GgmlDType::Q4K, 0.07),
            ("blk.1.ffn_down.weight", GgmlDType::Q6K, 0.02),
            ("blk.0.ffn_up.weight", GgmlDType::Q8_0, 0.003),
        ] {
            let (kind, decoded) = tensor(&path, name);
            assert_eq!(kind, wanted);
            assert!(decoded.iter().zip(&values).all(|(a, b)| (a - b).abs() < tolerance), "{name}");
        }
    });
}

#[test]
fn unusable_checkpoints_are_refused_by_name() {
    with_own_cache(|folder| {
        for (key, value, wanted) in [
            ("model_type", json!("gemma2"), "architecture \"gemma2\""),
            ("quantization_config", json!({"quant_method": "awq"}), "quantisation \"awq\""),
            ("rope_parameters", json!({"rope_type": "yarn"}), "RoPE scaling \"yarn\""),
            ("vocab_size", json!(4_000_000_000u32), "model.embed_tokens.weight has the shape [96, 32]"),
            ("num_hidden_layers", json!(4_000_000_000u32), "model.layers.2.input_layernorm.weight is missing"),
            ("num_hidden_layers", json!(1), "has no place"),
            ("num_attention_heads", json!(0), "`num_attention_heads`"),
        ] {
            let model = copy_of("llama3", folder);
            edit_config(&model, |config| config[key] = value);
            assert_says(&refusal(&at(&model)), wanted);
        }

        for (family, key, value, wanted) in [
            ("granite4", "layer_types", json!(["mamba", "attention"]), "hybrid Granite, with Mamba layers"),
            ("granite4", "num_local_experts", json!(64), "Granite's mixture of experts"),
            ("granite4", "position_embedding_type", json!("nope"), "without a rotary embedding"),
            ("gemma3", "final_logit_softcapping", json!(30.0), "`final_logit_softcapping`"),
            ("gemma3", "layer_types", json!(["full_attention", "sliding_attention"]), "do not repeat"),
            ("phi4", "head_dim", json!(32), "`short_factor` is not a list of 12"),
            ("qwen3-moe", "mlp_only_layers", json!([0]), "dense layers"),
            ("qwen3-moe", "moe_intermediate_size", json!(64), "experts.0.gate_proj.weight has the shape [16, 32]"),
        ] {
            let model = copy_of(family, folder);
            edit_config(&model, |config| config[key] = value);
            assert_says(&refusal(&at(&model)), wanted);
        }

        let model = copy_of("mistral", folder);
        let shard = model.join("model-00002-of-00002.safetensors");
        let whole = fs::read(&shard).unwrap();
        for (bytes, wanted) in [
            (&whole[..whole.len() - 1], "cut off"),
            (&[&whole[..whole.len() - 2], &[0xc0, 0x7f]].concat(), "NaN"),
            (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
            (&[0xff; 64], "not a safetensors file"),
        ] {
            fs::write(&shard, bytes).unwrap();
            assert_says(&refusal(&at(&model)), wanted);
        }
        fs::remove_file(&shard).unwrap();
        assert_says(&refusal(&at(&model)), "model-00002-of-00002.safetensors is missing");
        assert_eq!(fs::read_dir(cache_dir().join("converted")).unwrap().count(), 0);

        let mut entry = at(&fixture("llama3"));
        entry.quantization = Some("q3".into());
        assert_says(&refusal(&entry), "`q3`");
        assert_says(&refusal(&at(folder)), "no .gguf or .safetensors");
    });
}

#[test]
fn a_damaged_gguf_is_refused_and_never_panics() {
    with_own_cache(|folder| {
        let whole = fs::read(gguf_path(&at(&fixture("qwen2")), true).unwrap()).unwrap();
        let open = |bytes: &[u8]| {
            fs::write(folder.join("model.gguf"), bytes).unwrap();
            Chat::open(&folder.join("model.gguf")).map(|chat| chat.encode("the total")).map_err(|e| e.to_string())
        };
        for length in [0, 7, 100, 3000, whole.len() - 40] {
            assert_says(&open(&whole[..length]).unwrap_err(), "cut off");
        }
        assert_says(&open(b"<!DOCTYPE html>").unwrap_err(), "web page");

        let name = b"token_embd.weight";
        let kind = whole.windows(name.len()).position(|window| window == name).unwrap() + name.len() + 4 + 16;
        assert_says(&open(&[&whole[..kind], &[23], &whole[kind + 1..]].concat()).unwrap_err(), "IQ4_XS");

        let mut random = fastrand::Rng::with_seed(5);
        let refused = (0..300).filter(|_| {
            let mut bytes = whole.clone();
            bytes[random.usize(..kind + 1000)] = random.choice([0, 1, 0x7f, 0xff]).unwrap();
            open(&bytes).is_err()
        });
        assert!(refused.count() > 50);
    });
}

#[test]
fn a_pulled_folder_opens_elsewhere_and_damage_is_found() {
    with_own_cache(|root| {
        let (pulled, carried) = (root.join("pulled"), root.join("carried"));
        let first = pull("tiny-1.5b", &at(&fixture("qwen2")), true, Some(&pulled)).unwrap();
        assert_eq!(gguf_path(&at(&pulled), true).unwrap(), first);
        let catalog = fs::read_to_string(pulled.join("models.toml")).unwrap();
        assert_eq!(catalog, "format = 1\n\n[models.\"tiny-1.5b\"]\npath = \"tiny-1.5b.gguf\"\n");

        fs::write(pulled.join("models.toml"), format!("# Approved.\n{catalog}")).unwrap();
        let by_path = fixture("llama3");
        pull(by_path.to_str().unwrap(), &at(&by_path), true, Some(&pulled)).unwrap();
        pull("tiny-1.5b", &at(&fixture("qwen3")), true, Some(&pulled)).unwrap();
        assert!(fs::read_to_string(pulled.join("models.toml")).unwrap().starts_with("# Approved.\n"));
        fs::rename(&pulled, &carried).unwrap();

        let line = |name: &str| {
            let hash = Sha256::digest(fs::read(carried.join(name)).unwrap());
            format!("{}  {name}\n", hash.iter().map(|byte| format!("{byte:02x}")).collect::<String>())
        };
        let checksums = fs::read_to_string(carried.join("SHA256SUMS")).unwrap();
        assert_eq!(checksums, line("llama3.gguf") + &line("tiny-1.5b.gguf"));
        fs::write(carried.join("SHA256SUMS"), checksums.replace('\n', "\r\n")).unwrap();
        assert_says(&refusal(&at(&carried)), "several models (llama3.gguf, tiny-1.5b.gguf)");

        let catalog = Catalog::default().with_file(&carried.join("models.toml")).unwrap();
        let Ok(ModelEntry::Local(entry)) = catalog.resolve("llama3") else { panic!("llama3 is not in the catalog") };
        let path = gguf_path(&entry, true).unwrap();
        Chat::open(&path).unwrap();

        let mut bytes = fs::read(&path).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        fs::write(&path, bytes).unwrap();
        assert_says(&refusal(&entry), "does not match its checksum");
    });
}

#[test]
fn pull_mends_a_damaged_conversion() {
    with_own_cache(|_| {
        let entry = at(&fixture("qwen2"));
        let path = gguf_path(&entry, true).unwrap();
        let whole = fs::read(&path).unwrap();
        fs::write(&path, &whole[..5000]).unwrap();
        assert_eq!(fs::read(pull("tiny", &entry, true, None).unwrap()).unwrap(), whole);
    });
}

/// A hub on loopback: its address, and the request lines that it has had.
fn start_hub() -> (String, Arc<Mutex<Vec<String>>>) {
    const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
    let files_of = |repo: &str| -> Vec<(String, PathBuf)> {
        let named = |file: fs::DirEntry| (file.file_name().into_string().unwrap(), file.path());
        match repo {
            "gguf" => vec![("t-Q8_0.gguf".into(), fixture("qwen2.gguf")), ("t-F16.gguf".into(), fixture("qwen3.gguf"))],
            "sharded" | "flaky" | "cut" => fs::read_dir(fixture("mistral")).unwrap().flatten().map(named).collect(),
            _ => Vec::new(),
        }
    };
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, log) = (format!("http://{}", listener.local_addr().unwrap()), Arc::new(Mutex::new(Vec::new())));
    let seen = log.clone();
    std::thread::spawn(move || {
        let mut stalled = Vec::new();
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let lines: Vec<_> = lines.collect();
            let from =
                lines.iter().find_map(|line| line.strip_prefix("range: bytes=")?.strip_suffix('-')?.parse().ok());
            let request = lines[0].clone();
            let is_first = !seen.lock().unwrap().contains(&request);
            seen.lock().unwrap().push(request.clone());
            let (status, body) = match request.split([' ', '/', '?']).collect::<Vec<_>>()[..] {
                _ if request.contains("silent") => {
                    stalled.push(stream);
                    continue;
                }
                [_, _, "api", "models", _, repo, ..] if !files_of(repo).is_empty() => {
                    let names: Vec<_> = files_of(repo).iter().map(|(name, _)| json!({"rfilename": name})).collect();
                    (200, json!({"id": repo, "sha": COMMIT, "siblings": names}).to_string().into_bytes())
                }
                ["GET", _, _, "flaky", "resolve", _, "config.json", ..] if is_first => (403, b"Expired".to_vec()),
                ["GET", _, _, "flaky", "resolve", _, "tokenizer.json", ..] if is_first => (503, b"Busy".to_vec()),
                [_, _, _, repo, "resolve", _, name, ..] => (files_of(repo).iter().find(|file| file.0 == name))
                    .map_or((404, Vec::new()), |file| (200, fs::read(&file.1).unwrap())),
                _ => (404, Vec::new()),
            };
            let (length, tag) = (body.len(), &Sha256::digest(&body)[..4]);
            let tag = u32::from_le_bytes(tag.try_into().unwrap());
            // Each whole download of these weights breaks off half-way.
            let is_cut = request.starts_with("GET /team/cut/") && request.contains("00002.safetensors");
            let (status, length, body) = match from {
                Some(from) => (206, length - from, &body[from..]),
                None => (status, length, &body[..if is_cut { length / 2 } else { length }]),
            };
            let headers = format!("Content-Length: {length}\r\nETag: \"{tag}\"\r\nX-Repo-Commit: {COMMIT}");
            write!(stream, "HTTP/1.1 {status} -\r\nConnection: close\r\n{headers}\r\n\r\n").unwrap();
            stream.write_all(if request.starts_with("HEAD") { &[] } else { body }).unwrap();
        }
    });
    (address, log)
}

#[test]
fn the_hub_is_asked_only_for_what_is_not_cached_and_never_offline() {
    let fetch_both = || {
        Chat::open(&gguf_path(&on_hub("team/sharded"), false).unwrap()).unwrap();
        assert!(gguf_path(&on_hub("team/gguf"), false).unwrap().ends_with("t-Q8_0.gguf"));
    };
    match step().as_deref() {
        Some("flag") => assert_says(&gguf_path(&on_hub("team/sharded"), true).unwrap_err().to_string(), "--offline"),
        Some("variable") => assert_says(&refusal(&on_hub("team/sharded")), "HF_HUB_OFFLINE"),
        Some("download") => fetch_both(),
        Some(_) => {
            fetch_both();
            let mut other = on_hub("team/sharded");
            other.quantization = Some("f16".into());
            assert_eq!(tensor(&gguf_path(&other, true).unwrap(), "output.weight").0, GgmlDType::F16);
        }
        None => {
            let ((hub, log), folder) = (start_hub(), tempfile::tempdir().unwrap());
            let requests_in = |step, offline: &str| {
                let home = &folder.path();
                rerun(
                    step,
                    &[
                        ("HF_ENDPOINT", &hub),
                        ("HF_HOME", home),
                        ("RIGHTSHAPE_CACHE", home),
                        ("HF_HUB_OFFLINE", &offline),
                    ],
                );
                std::mem::take(&mut *log.lock().unwrap()).len()
            };
            assert_eq!(requests_in("flag", "0") + requests_in("variable", "TRUE"), 0);
            assert!(requests_in("download", "0") > 0);
            assert_eq!(requests_in("cached", "0"), 0);
        }
    }
}

#[test]
fn failed_downloads_name_the_cause_and_poison_nothing() {
    if step().is_none() {
        let (hub, folder) = (start_hub().0, tempfile::tempdir().unwrap());
        let home = &folder.path();
        return rerun(
            "test",
            &[("HF_ENDPOINT", &hub), ("HF_HOME", home), ("RIGHTSHAPE_CACHE", home), ("HF_HUB_DOWNLOAD_TIMEOUT", &"2")],
        );
    }
    assert_says(&refusal(&on_hub("team/absent")), "HF_TOKEN");
    assert_says(&refusal(&on_hub("team/flaky")), "403 Forbidden");
    gguf_path(&on_hub("team/flaky"), false).unwrap();
    let tries: Vec<_> = (0..3).map(|_| gguf_path(&on_hub("team/cut"), false).map_err(|error| error.kind())).collect();
    assert!(matches!(tries[..], [Err(rightshape::ErrorKind::Network), _, Ok(_)]), "{tries:?}");

    let mut entry = on_hub("team/gguf");
    entry.quantization = Some("q4_k".into());
    assert_says(&refusal(&entry), "among t-Q8_0.gguf, t-F16.gguf");
    entry.file = Some("silent.gguf".into());
    assert_says(&refusal(&entry), "sent nothing for 2 s");
}
