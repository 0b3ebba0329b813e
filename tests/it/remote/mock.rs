//! A paid API on loopback. It turns down what the real one turns down, and records every request.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rightshape::remote::RemoteModel;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    OpenAi,
    Compatible,
    Anthropic,
}

#[derive(Clone, Debug)]
pub struct Received {
    pub path: String,
    /// By their names in lower case.
    pub headers: HashMap<String, String>,
    pub body: Value,
}

impl Received {
    pub fn read(stream: &mut impl Read) -> io::Result<Self> {
        let mut reader = BufReader::new(stream);
        let mut head = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let path = head.next().ok_or(io::ErrorKind::UnexpectedEof)?.split(' ').nth(1).unwrap_or_default().to_owned();
        let headers: HashMap<_, _> =
            head.filter_map(|line| line.split_once(": ").map(|(k, v)| (k.to_lowercase(), v.to_owned()))).collect();
        let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body)?;
        Ok(Self { path, headers, body: serde_json::from_slice(&body).unwrap_or_default() })
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    /// The text of every message, instructions first.
    pub fn prompt(&self) -> String {
        let messages = self.body["messages"].as_array().into_iter().flatten().map(|message| &message["content"]);
        [&self.body["system"]].into_iter().chain(messages).filter_map(Value::as_str).collect::<Vec<_>>().join("\n")
    }

    /// The schema that the API is asked to enforce.
    pub fn schema(&self) -> Option<&Value> {
        let pointers = ["/response_format/json_schema/schema", "/output_config/format/schema"];
        pointers.into_iter().find_map(|pointer| self.body.pointer(pointer))
    }
}

#[derive(Clone)]
pub struct Reply {
    content: Content,
    usage: (u64, u64),
    headers: String,
    delay: Duration,
}

#[derive(Clone)]
enum Content {
    Text { text: String, is_complete: bool },
    Refusal(String),
    Error { status: u16, kind: String, message: String },
    Json(u16, Value),
    HangUp,
}

impl Reply {
    fn new(content: Content) -> Self {
        Self { content, usage: (100, 20), headers: String::new(), delay: Duration::ZERO }
    }

    pub fn text(text: impl ToString) -> Self {
        Self::new(Content::Text { text: text.to_string(), is_complete: true })
    }

    /// An answer that ran into the token limit.
    pub fn cut_off(text: impl ToString) -> Self {
        Self::new(Content::Text { text: text.to_string(), is_complete: false })
    }

    pub fn refusal(reason: &str) -> Self {
        Self::new(Content::Refusal(reason.into()))
    }

    /// An error in the API's own form.
    pub fn error(status: u16, kind: &str, message: &str) -> Self {
        Self::new(Content::Error { status, kind: kind.into(), message: message.into() })
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::new(Content::Json(status, body))
    }

    pub fn hang_up() -> Self {
        Self::new(Content::HangUp)
    }

    pub fn usage(self, input: u64, output: u64) -> Self {
        Self { usage: (input, output), ..self }
    }

    pub fn header(self, name: &str, value: &str) -> Self {
        Self { headers: format!("{}{name}: {value}\r\n", self.headers), ..self }
    }

    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    pub fn write(self, api: Api, stream: &mut impl Write) -> io::Result<()> {
        std::thread::sleep(self.delay);
        let (input, output) = self.usage;
        let choice = |message: Value, reason: &str| {
            let usage = json!({"prompt_tokens": input, "completion_tokens": output, "prompt_tokens_details": null});
            (200, json!({"choices": [{"index": 0, "message": message, "finish_reason": reason}], "usage": usage}))
        };
        let message = |text: &str, reason: &str, details: Value| {
            let content = json!([{"type": "thinking", "thinking": "Let me see."}, {"type": "text", "text": text}]);
            let usage = json!({"input_tokens": input, "output_tokens": output, "cache_read_input_tokens": null});
            (200, json!({"content": content, "stop_reason": reason, "stop_details": details, "usage": usage}))
        };
        let (status, body) = match (self.content, api) {
            (Content::HangUp, _) => return Ok(()),
            (Content::Json(status, body), _) => (status, body),
            (Content::Text { text, is_complete }, Api::Anthropic) => {
                message(&text, if is_complete { "end_turn" } else { "max_tokens" }, Value::Null)
            }
            (Content::Text { text, is_complete }, _) => {
                choice(json!({"content": text, "refusal": null}), if is_complete { "stop" } else { "length" })
            }
            (Content::Refusal(reason), Api::Anthropic) => message("{", "refusal", json!({"explanation": reason})),
            (Content::Refusal(reason), _) => choice(json!({"content": null, "refusal": reason}), "stop"),
            (Content::Error { status, kind, message }, Api::Anthropic) => {
                (status, json!({"type": "error", "error": {"type": kind, "message": message}, "request_id": "req_1"}))
            }
            (Content::Error { status, kind, message }, _) => {
                let code = if api == Api::Compatible { json!(status) } else { Value::Null };
                (status, json!({"error": {"type": kind, "message": message, "param": null, "code": code}}))
            }
        };
        let body = body.to_string();
        let headers = format!("Content-Type: application/json\r\nContent-Length: {}\r\n{}", body.len(), self.headers);
        stream.write_all(format!("HTTP/1.1 {status} -\r\nConnection: close\r\n{headers}\r\n{body}").as_bytes())?;
        stream.flush()
    }
}

pub struct Mock {
    api: Api,
    address: SocketAddr,
    requests: Arc<Mutex<Vec<Received>>>,
    is_stopped: Arc<AtomicBool>,
}

impl Mock {
    /// `answer` sees only the requests that the real API would take, each on a thread of its own.
    pub fn start(api: Api, answer: impl Fn(&Received) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let mock = Self { api, address, requests: Arc::default(), is_stopped: Arc::default() };
        let (requests, is_stopped) = (mock.requests.clone(), mock.is_stopped.clone());
        let serve = Arc::new(move |mut stream: TcpStream| {
            let request = Received::read(&mut stream)?;
            requests.lock().unwrap().push(request.clone());
            super::rules::objection(api, &request).unwrap_or_else(|| answer(&request)).write(api, &mut stream)
        });
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !is_stopped.load(Ordering::SeqCst)) {
                let serve = serve.clone();
                std::thread::spawn(move || serve(stream));
            }
        });
        mock
    }

    /// Gives the replies in turn, and then the last one for ever.
    pub fn scripted(api: Api, replies: impl IntoIterator<Item = Reply>) -> Self {
        let (replies, next) = (Vec::from_iter(replies), AtomicUsize::new(0));
        Self::start(api, move |_| replies[next.fetch_add(1, Ordering::SeqCst).min(replies.len() - 1)].clone())
    }

    pub fn base_url(&self) -> String {
        format!("http://{}{}", self.address, if self.api == Api::Anthropic { "" } else { "/v1" })
    }

    pub fn requests(&self) -> Vec<Received> {
        self.requests.lock().unwrap().clone()
    }

    /// An entry of `models.toml` for this mock. More keys may follow it.
    pub fn toml(&self, name: &str) -> String {
        let (provider, model) = match self.api {
            Api::OpenAi => ("openai", "gpt-6-luna"),
            Api::Compatible => ("openai", "qwen3:4b"),
            Api::Anthropic => ("anthropic", "claude-haiku-5-5"),
        };
        format!("[models.{name:?}]\nprovider = {provider:?}\nmodel = {model:?}\nbase_url = {:?}\n", self.base_url())
    }

    /// A model named `mock`, with `more` lines in its entry.
    pub fn model(&self, more: &str) -> RemoteModel {
        let toml = self.toml("mock");
        RemoteModel::new("mock", &super::entry(&format!("{}{more}", toml.split_once('\n').unwrap().1))).unwrap()
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::SeqCst);
        TcpStream::connect(self.address).ok();
    }
}
