//! Keys, base URLs, redirects, proxies and a private CA.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, mpsc};

use rightshape::model::{Model, ModelError};
use rightshape::remote::RemoteModel;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::mock::{Api, Mock, Received, Reply};
use super::{assert_says, entry, request};
use crate::local::environment::{rerun, step};

const KEY: &str = "sk-test-0123456789";
const TLS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/tls");

fn model(provider: &str, more: &str) -> Result<RemoteModel, String> {
    let entry = entry(&format!("provider = '{provider}'\nmodel = 'gpt-6-luna'\nretries = 0\n{more}"));
    RemoteModel::new("test", &entry).map_err(|error| error.to_string())
}

fn keys_seen(mock: &Mock) -> Vec<String> {
    mock.requests().iter().map(|request| request.header("authorization").unwrap_or("none").to_owned()).collect()
}

#[test]
fn a_key_goes_only_to_its_own_base_url() {
    if let Some(other) = step() {
        let own = std::env::var("OPENAI_BASE_URL").unwrap();
        for (provider, more) in [
            ("openai", String::new()),
            ("openai", format!("base_url = '{own}/chat/completions/'")),
            ("openai", format!("base_url = '{other}'")),
            ("openai", format!("base_url = '{other}'\napi_key_env = 'OTHER_KEY'")),
            ("anthropic", String::new()),
        ] {
            model(provider, &more).unwrap().generate(&request()).unwrap();
        }
        return assert_says(model("openai", "base_url = 'https://api.openai.com/v1'").unwrap_err(), "api_key_env");
    }
    let [own, other, anthropic] =
        [Api::OpenAi, Api::OpenAi, Api::Anthropic].map(|api| Mock::scripted(api, [Reply::text("{}")]));
    rerun(
        &other.base_url(),
        &[
            ("OPENAI_BASE_URL", &own.base_url()),
            ("OPENAI_API_KEY", &"own\n"),
            ("OTHER_KEY", &"other"),
            ("ANTHROPIC_BASE_URL", &format!("{}/v1", anthropic.base_url())),
            ("ANTHROPIC_AUTH_TOKEN", &"token"),
        ],
    );
    assert_eq!(keys_seen(&own), ["Bearer own", "Bearer own"]);
    assert_eq!(keys_seen(&other), ["none", "Bearer other"]);
    assert_eq!(keys_seen(&anthropic), ["Bearer token"]);
}

#[test]
fn an_entry_that_cannot_work_is_refused_with_its_remedy() {
    if step().is_none() {
        return rerun("test", &[("OPENAI_API_KEY", &" "), ("BROKEN_KEY", &"sk-test\u{200b}")]);
    }
    let local = "base_url = 'http://127.0.0.1:1'";
    for (provider, more, wanted) in [
        ("openai", String::new(), "set OPENAI_API_KEY"),
        ("anthropic", String::new(), "set ANTHROPIC_API_KEY"),
        ("openai", "on_site = true".into(), "marked `on_site`"),
        ("openai", "base_url = 'localhost:8080/v1'".into(), "http://"),
        ("openai", format!("base_url = 'http://user:{KEY}@127.0.0.1:1'"), "password"),
        ("openai", format!("{local}\napi_key_env = 'UNSET_KEY'"), "UNSET_KEY is not set"),
        ("openai", format!("{local}\napi_key_env = '{KEY}'"), "not the key itself"),
        ("openai", format!("{local}\napi_key_env = 'BROKEN_KEY'"), "copy it again"),
        ("openai", format!("{local}\ntimeout_seconds = -1"), "timeout_seconds"),
        ("openai", format!("{local}\nca_file = '{TLS}/server.key'"), "no PEM certificate"),
        ("anthropic", format!("{local}\neffort = 'none'"), "low, medium"),
    ] {
        let message = model(provider, &more).unwrap_err();
        assert_says(&message, wanted);
        assert!(!message.contains("sk-test"), "{message}");
    }
}

#[test]
fn a_key_stays_out_of_errors_and_redirects() {
    if step().is_none() {
        return rerun("test", &[("TEST_KEY", &KEY)]);
    }
    let with_key = |mock: &Mock| mock.model("api_key_env = 'TEST_KEY'");
    let echo = Mock::scripted(Api::OpenAi, [Reply::error(401, "", &format!("Not {KEY}, nor sk-test-****6789."))]);
    let model = with_key(&echo);
    let shown = format!("{model:?} {:?}", model.generate(&request()));
    assert!(shown.contains("Not [key]") && !shown.contains("sk-test"), "{shown}");

    let elsewhere = Mock::scripted(Api::OpenAi, [Reply::text("{}")]);
    let moved = |to: &str| Reply::error(307, "", "").header("location", &format!("{to}/chat/completions"));
    for (target, requests) in [("/v1/eu/v1".to_owned(), 2), ("/other/v1".to_owned(), 1), (elsewhere.base_url(), 1)] {
        let mock = Mock::scripted(Api::OpenAi, [moved(&target), Reply::text("{}")]);
        let outcome = with_key(&mock).generate(&request());
        assert_eq!(matches!(outcome, Err(ModelError::Denied(_))), requests == 1, "{outcome:?}");
        assert_eq!(keys_seen(&mock), vec![format!("Bearer {KEY}"); requests]);
    }
    assert!(elsewhere.requests().is_empty());
}

/// An OpenAI-like server whose certificate comes from the CA in `tests/data/tls`. Returns its address.
fn start_tls_server() -> String {
    let chain = vec![CertificateDer::from_pem_file(format!("{TLS}/server.pem")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(format!("{TLS}/server.key")).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder = rustls::ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let config = Arc::new(builder.with_no_client_auth().with_single_cert(chain, key).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let mut stream = rustls::StreamOwned::new(rustls::ServerConnection::new(config.clone()).unwrap(), socket);
            Received::read(&mut stream).and_then(|_| Reply::text("{}").write(Api::OpenAi, &mut stream)).ok();
        }
    });
    address
}

#[test]
fn a_private_ca_is_trusted_only_when_named() {
    let base = format!("base_url = 'https://{}/v1'", start_tls_server());
    assert_says(model("openai", &base).unwrap().generate(&request()).unwrap_err(), "ca_file");
    model("openai", &format!("{base}\nca_file = '{TLS}/ca.pem'")).unwrap().generate(&request()).unwrap();
}

#[test]
fn requests_go_through_the_proxy_unless_they_stay_on_site_or_on_loopback() {
    if let Some(server) = step() {
        // Only the proxy knows `llm.test`. `0.0.0.0` reaches this machine, but does not count as loopback.
        for (host, on_site) in [("llm.test", false), ("0.0.0.0", true), ("127.0.0.1", false)] {
            let server = server.replace("127.0.0.1", host);
            let lines = format!("base_url = 'https://{server}/v1'\nca_file = '{TLS}/ca.pem'\napi_key_env = 'TEST_KEY'");
            model("openai", &format!("{lines}\non_site = {on_site}")).unwrap().generate(&request()).unwrap();
        }
        return;
    }
    let (server, listener) = (start_tls_server(), TcpListener::bind("127.0.0.1:0").unwrap());
    let proxy = format!("http://user:word@{}", listener.local_addr().unwrap());
    let ((sender, tunnels), target) = (mpsc::channel(), server.clone());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            sender.send(Received::read(&mut client).unwrap()).unwrap();
            let upstream = TcpStream::connect(&target).unwrap();
            std::io::Write::write_all(&mut client, b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            std::thread::scope(|scope| {
                for (mut from, mut to) in [(&client, &upstream), (&upstream, &client)] {
                    scope.spawn(move || std::io::copy(&mut from, &mut to).and_then(|_| to.shutdown(Shutdown::Write)));
                }
            });
        }
    });
    rerun(&server, &[("HTTPS_PROXY", &proxy), ("TEST_KEY", &KEY)]);
    let [tunnel] = &tunnels.try_iter().collect::<Vec<_>>()[..] else { panic!("one request should use the proxy") };
    assert_eq!((&tunnel.path, tunnel.header("authorization")), (&server.replace("127.0.0.1", "llm.test"), None));
    assert_eq!(tunnel.header("proxy-authorization"), Some("Basic dXNlcjp3b3Jk"));
}
