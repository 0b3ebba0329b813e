//! `rightshape serve`, as a process on loopback. The first tier is a mocked API, except in `real_model`.

mod bucket;
mod chat;
pub mod clients;
mod extract;
mod keeping;
mod operation;
mod real_model;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use crate::cascade::command::Desk;
use crate::remote::mock::{Api, Mock, Reply};

pub const RECEIPT: &str = include_str!("../../../grammars/receipt/sample.txt");
pub const ANSWER: &str = include_str!("../../../grammars/receipt/sample.json");

/// A command that runs until it is stopped, or dropped.
pub struct Daemon {
    child: Child,
    log: Arc<Mutex<String>>,
}

impl Daemon {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let (lines, log) = (BufReader::new(child.stderr.take().unwrap()).lines(), Arc::<Mutex<String>>::default());
        let written = log.clone();
        std::thread::spawn(move || {
            lines.map_while(Result::ok).for_each(|line| *written.lock().unwrap() += &(line + "\n"))
        });
        Self { child, log }
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    /// Waits for `words` on standard error, and returns the rest of their line.
    #[track_caller]
    pub fn says(&mut self, words: &str) -> String {
        wait_until(|| self.log().contains(words) || !self.is_running());
        if !self.log().contains(words) {
            std::thread::sleep(Duration::from_secs(1));
        }
        let log = self.log();
        let (_, rest) = log.split_once(words).unwrap_or_else(|| panic!("`{words}` is not in: {log}"));
        rest.lines().next().unwrap_or_default().to_owned()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("sh").args(["-c", &format!("kill -{name} {}", self.child.id())]).status().unwrap().success()
        );
    }

    #[track_caller]
    pub fn exit_status(&mut self) -> Option<i32> {
        wait_until(|| !self.is_running());
        self.child.wait().unwrap().code()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
        if std::thread::panicking() {
            eprintln!("{}", self.log());
        }
    }
}

#[track_caller]
pub fn wait_until(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(240), "waited in vain");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// For a test whose tool is missing: a message on a developer's machine, a failure in CI.
pub fn skip(remedy: &str) {
    assert!(std::env::var_os("CI").is_none(), "{remedy}");
    // Written past the harness, which hides what a passing test prints.
    std::io::Write::write_all(&mut std::io::stderr(), format!("skipped: {remedy}\n").as_bytes()).unwrap();
}

struct Served {
    process: Daemon,
    desk: Desk,
    url: String,
    client: Client,
}

#[derive(Debug)]
struct Answered {
    status: u16,
    headers: HeaderMap,
    text: String,
    json: Value,
}

impl Served {
    fn start(desk: Desk, flags: &str) -> Self {
        let line = format!("serve --listen 127.0.0.1:0 {flags}");
        let mut process = Daemon::start(desk.command(line.trim()).env_remove("RIGHTSHAPE_API_KEY"));
        let url = process.says("listening on ");
        process.says("\nready");
        Self { process, desk, url, client: Client::builder().no_proxy().timeout(None).build().unwrap() }
    }

    fn on(first: &Mock, flags: &str) -> Self {
        Self::start(Desk::new(&[("small", first)]), &format!("--model small {flags}"))
    }

    /// The upper tier, `big`, costs $0.0002 a call.
    fn escalating(first: &Mock, upper: &Mock, flags: &str) -> Self {
        let desk = Desk::new(&[("small", first), ("big", upper)]);
        desk.write("models.toml", &(desk.read("models.toml") + "prices = { input = 1.0, output = 5.0 }\n"));
        Self::start(desk, &format!("--model small --escalate-to big {flags}"))
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    fn get(&self, path: &str) -> Answered {
        send(self.request(Method::GET, path))
    }

    fn post(&self, path: &str, body: Value) -> Answered {
        send(self.request(Method::POST, path).json(&body))
    }

    /// `more` is laid over a request with one user's message.
    fn chat(&self, question: &str, more: Value) -> Answered {
        let mut body = json!({"model": "rightshape", "messages": [{"role": "user", "content": question}]});
        body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        self.post("/v1/chat/completions", body)
    }

    fn receipt(&self, text: &str) -> Answered {
        self.post("/v1/extract", json!({"task": "receipt", "text": text}))
    }

    #[track_caller]
    fn metric(&self, series: &str) -> f64 {
        let text = send(self.request(Method::GET, "/metrics").bearer_auth("sesame")).text;
        let value = text.lines().find_map(|line| line.strip_prefix(&format!("rightshape_{series} ")));
        value.unwrap_or_else(|| panic!("`{series}` is not in: {text}")).parse().unwrap()
    }

    /// Holds `body` to the schema of that name in `/openapi.json`.
    #[track_caller]
    fn assert_described(&self, name: &str, body: &Value) {
        let schema = json!({"$ref": format!("#/components/schemas/{name}"), "components": self.get("/openapi.json").json["components"]});
        jsonschema::validate(&schema, body).unwrap();
    }
}

fn send(request: RequestBuilder) -> Answered {
    let response = request.send().unwrap();
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    let text = response.text().unwrap();
    Answered { status, headers, json: serde_json::from_str(&text).unwrap_or_default(), text }
}

impl Answered {
    #[track_caller]
    fn assert_error(&self, status: u16, code: &str) {
        assert_eq!((self.status, self.json["error"]["code"].as_str()), (status, Some(code)), "{}", self.text);
    }

    #[track_caller]
    fn message(&self) -> &Value {
        assert_eq!(self.status, 200, "{}", self.text);
        &self.json["choices"][0]["message"]
    }

    #[track_caller]
    fn chunks(&self) -> Vec<Value> {
        let events = self.text.strip_suffix("data: [DONE]\n\n").unwrap_or_else(|| panic!("{}", self.text));
        events
            .lines()
            .filter_map(|line| line.strip_prefix("data: "))
            .map(|data| serde_json::from_str(data).unwrap())
            .collect()
    }
}

fn saying(texts: &[&str]) -> Mock {
    Mock::scripted(Api::Compatible, texts.iter().map(Reply::text))
}

fn person_format() -> Value {
    let properties = json!({"name": {"type": "string"}, "age": {"type": "integer", "maximum": 120}});
    let schema = json!({"type": "object", "properties": properties, "required": ["name", "age"]});
    json!({"type": "json_schema", "json_schema": {"name": "person", "schema": schema}})
}

fn weather_and_timer() -> Value {
    let weather = json!({
        "type": "object",
        "properties": {"city": {"type": "string"}, "unit": {"$ref": "#/$defs/Unit"}},
        "required": ["city"],
        "$defs": {"Unit": {"enum": ["celsius", "fahrenheit"]}},
    });
    json!([
        {"type": "function", "function": {"name": "get_weather", "description": "Today's weather", "parameters": weather}},
        {"type": "function", "function": {"name": "stop_timer"}},
    ])
}
