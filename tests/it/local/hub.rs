//! Downloads from a hub on loopback that, like the real one, redirects large files to another host.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::{Arc, Mutex};

use rightshape::cascade::Tier;
use rightshape::local::{LocalOptions, cache_dir, gguf_path};
use rightshape::model::{Catalog, LocalEntry, Model, ModelEntry};
use sha2::{Digest, Sha256};

use super::environment::{rerun, step};

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";
const WEIGHTS: &[u8] = include_bytes!("../../data/architectures/qwen2.gguf");

pub type Log = Arc<Mutex<Vec<String>>>;

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// `answer` takes a request's head in lower case, and gives the status with further headers, and the body.
pub fn serve(answer: impl Fn(&str) -> (String, Vec<u8>) + Send + 'static) -> (String, Log) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, log) = (format!("http://{}", listener.local_addr().unwrap()), Log::default());
    let seen = log.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let request = lines.collect::<Vec<_>>().join("\n").to_lowercase();
            let (head, body) = answer(&request);
            seen.lock().unwrap().push(request);
            write!(stream, "HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len()).unwrap();
            stream.write_all(&body).unwrap();
        }
    });
    (address, log)
}

#[test]
fn files_come_from_one_commit_are_checked_and_only_the_hub_sees_the_token() {
    if step().is_some() {
        let path = gguf_path(&LocalEntry::on_hub("team/good"), false).unwrap();
        assert_eq!(std::fs::read(path).unwrap(), WEIGHTS);
        let refusal = gguf_path(&LocalEntry::on_hub("team/altered"), false).unwrap_err().to_string();
        assert!(refusal.contains("not the file that the hub announced"), "{refusal}");
        return;
    }
    // The store redirects once more, within itself.
    let (store, at_store) = serve(|request| match request.starts_with("get /signed ") {
        true => ("302 -\r\nLocation: /file".into(), Vec::new()),
        false => ("200 -".into(), WEIGHTS.to_vec()),
    });
    let (hub, at_hub) = serve(move |request| {
        if request.starts_with("get /api/") {
            let listing = serde_json::json!({"sha": COMMIT, "siblings": [{"rfilename": "t.gguf"}]});
            return ("200 -".into(), listing.to_string().into_bytes());
        }
        let (hash, size) = (sha256(if request.contains("altered") { b"other" } else { WEIGHTS }), WEIGHTS.len());
        let head = format!("302 -\r\nLocation: {store}/signed\r\nX-Linked-Etag: \"{hash}\"\r\nX-Linked-Size: {size}");
        (head, Vec::new())
    });
    let folder = tempfile::tempdir().unwrap();
    let home = &folder.path();
    rerun(
        "test",
        &[
            ("HF_ENDPOINT", &hub),
            ("HF_TOKEN", &"ours"),
            ("HOME", home),
            ("HF_HOME", &"~/hf"),
            ("RIGHTSHAPE_CACHE", home),
        ],
    );

    let (at_hub, at_store) = (at_hub.lock().unwrap(), at_store.lock().unwrap());
    assert!(at_hub.iter().all(|request| request.contains("authorization: bearer ours")), "{at_hub:?}");
    assert!(at_store.len() == 4 && at_store.iter().all(|request| !request.contains("ours")), "{at_store:?}");
    let unresolved = at_hub.iter().filter(|request| request.contains("/team/good/") && !request.contains(COMMIT));
    assert_eq!(unresolved.count(), 1, "{at_hub:?}");
    assert_eq!(std::fs::read_to_string(home.join("hf/hub/models--team--good/refs/main")).unwrap(), COMMIT);
    assert_eq!(std::fs::read_dir(home.join("hf/hub/models--team--altered/blobs")).unwrap().count(), 0);
}

#[test]
fn a_pinned_model_is_the_one_that_earlier_releases_took_from_main() {
    if step().is_none() {
        let folder = tempfile::tempdir().unwrap();
        return rerun("test", &[("HF_HOME", &folder.path()), ("RIGHTSHAPE_CACHE", &folder.path())]);
    }
    let ModelEntry::Local(pinned) = Catalog::default().resolve("smollm3-3b").unwrap() else { unreachable!() };
    assert_eq!(pinned.revision.as_ref().map(String::len), Some(40));
    let tier = Tier::new("smollm3-3b", &Catalog::default(), LocalOptions::default()).unwrap();
    assert_eq!(tier.fingerprint(), sha256(r#"["HuggingFaceTB/SmolLM3-3B",null,null,"q4_k",null,null]"#));

    let name = format!("HuggingFaceTB-SmolLM3-3B-{}-q4_k-v1.gguf", &sha256("HuggingFaceTB/SmolLM3-3B@main")[..12]);
    let converted = cache_dir().join(Path::new("converted").join(name));
    std::fs::create_dir_all(converted.parent().unwrap()).unwrap();
    std::fs::write(&converted, WEIGHTS).unwrap();
    assert_eq!(gguf_path(&pinned, true).unwrap(), converted);

    // A commit that the user names is never served by another.
    let mut own = LocalEntry::on_hub("HuggingFaceTB/SmolLM3-3B");
    (own.revision, own.quantization) = (Some(COMMIT.into()), pinned.quantization);
    assert!(gguf_path(&own, true).is_err());
}
