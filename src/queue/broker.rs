//! The connection, the queue's streams and stores, and calls that outlast an outage.

use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use async_nats::jetstream::context::PublishErrorKind;
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::object_store::{self, GetErrorKind, ObjectMetadata, ObjectStore};
use async_nats::jetstream::stream::{self, LastRawMessageErrorKind, Republish, RetentionPolicy, Stream};
use async_nats::jetstream::{self, kv};
use async_nats::{ConnectOptions, HeaderMap, ServerAddr};
use tokio::io::AsyncReadExt;

/// What nobody has collected by then is dropped, so that the broker does not hold documents for ever.
const KEEP: Duration = Duration::from_secs(7 * 24 * 3600);
/// A message with this header stands for the object that it names.
const OBJECT: &str = "Rightshape-Object";
const HEADER_ROOM: usize = 512;
const CHUNK_BYTES: usize = 128 << 10;
const DOWNLOAD_TIME: Duration = Duration::from_secs(600);
const RETRY_PAUSE: Duration = Duration::from_millis(500);
const REOPEN_INTERVAL: Duration = Duration::from_secs(2);
const WARNING_INTERVAL: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
#[command(next_help_heading = "Queue", about = None, long_about = None)]
pub(crate) struct Address {
    /// NATS servers, parted by commas: nats://HOST:PORT or tls://HOST:PORT, with USER:PASSWORD@ or TOKEN@ if needed
    #[arg(long, value_name = "URL", env = "NATS_URL", hide_env_values = true, default_value = "nats://127.0.0.1:4222")]
    nats: String,
    /// The queue's name. Each queue has its own jobs, caps and kill switch
    #[arg(long, value_name = "NAME", default_value = "rightshape")]
    queue: String,
    /// A NATS credentials file, or a file with an NKey seed
    #[arg(long, value_name = "FILE", env = "NATS_CREDS")]
    creds: Option<PathBuf>,
    /// The PEM file of the CA that signed the server's certificate; makes TLS a must
    #[arg(long, value_name = "FILE", env = "NATS_CA")]
    tls_ca: Option<PathBuf>,
    /// A PEM client certificate
    #[arg(long, value_name = "FILE", env = "NATS_CERT", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its PEM key
    #[arg(long, value_name = "FILE", env = "NATS_KEY", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Copies of the queue in a cluster; it applies when the queue is first used
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u8).range(1..=5))]
    replicas: u8,
}

pub(crate) struct Broker {
    pub(super) name: String,
    pub(super) context: jetstream::Context,
    pub(super) stores: Stores,
    replicas: usize,
    warned: Mutex<Option<Instant>>,
    reopened: Mutex<Option<Instant>>,
    /// Large jobs look for room one at a time.
    uploading: tokio::sync::Mutex<()>,
}

pub(super) struct Stores {
    pub jobs: Stream,
    pub records: Stream,
    /// The fleet's ledger and kill switch.
    pub state: kv::Store,
    /// What became of the earlier deliveries of a job.
    pub tries: kv::Store,
    objects: ObjectStore,
}

/// A stored job or record.
pub(super) struct Parcel {
    pub payload: Vec<u8>,
    pub object: Option<String>,
}

impl Address {
    async fn connect(&self) -> anyhow::Result<async_nats::Client> {
        let servers = self.nats.split(',').map(|url| url.trim().parse()).collect::<Result<Vec<ServerAddr>, _>>()?;
        let mut options = ConnectOptions::new().name("rightshape").max_reconnects(None);
        options = options.reconnect_delay_callback(|tries| RETRY_PAUSE * tries.saturating_sub(1).min(4) as u32);
        options = match servers.iter().find_map(|server| Some((server.username()?, server.password()))) {
            Some((user, Some(password))) => options.user_and_password(unescaped(user), unescaped(password)),
            Some((token, None)) => options.token(unescaped(token)),
            None => options,
        };
        if let Some(path) = &self.creds {
            let named = || path.display().to_string();
            let text = rightshape_base::text::read(path).with_context(named)?;
            options = match text.trim() {
                seed if seed.starts_with("SU") => options.nkey(seed.to_owned()),
                credentials => options.credentials(credentials).with_context(named)?,
            };
        }
        for path in self.tls_ca.iter().chain(&self.tls_cert).chain(&self.tls_key) {
            ensure!(path.is_file(), "{}: no such file; check the path", path.display());
        }
        if let Some(ca) = &self.tls_ca {
            options = options.add_root_certificates(ca.clone()).require_tls(true);
        }
        if let Some((certificate, key)) = self.tls_cert.clone().zip(self.tls_key.clone()) {
            options = options.add_client_certificate(certificate, key).require_tls(true);
        }
        let hosts: Vec<_> = servers.iter().map(|server| format!("{}:{}", server.host(), server.port())).collect();
        options.connect(servers).await.map_err(|error| {
            anyhow::anyhow!(
                "cannot connect to NATS at {}: {error}; check --nats, the credentials and --tls-ca",
                hosts.join(", ")
            )
        })
    }
}

/// Undoes a URL's percent-encoding.
fn unescaped(text: &str) -> String {
    let mut parts = text.split('%');
    let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
    for part in parts {
        let byte = part.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(byte.unwrap_or(b'%'));
        bytes.extend(part[if byte.is_some() { 2 } else { 0 }..].bytes());
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

impl Stores {
    async fn open(context: &jetstream::Context, name: &str, num_replicas: usize) -> anyhow::Result<Self> {
        let config = |kind: &str| stream::Config {
            name: format!("{name}_{kind}"),
            subjects: vec![format!("{name}.{kind}.>")],
            max_age: KEEP,
            num_replicas,
            ..Default::default()
        };
        // `create_key_value` first asks about the account, and cannot read the answer of a 2.9 server.
        let key_value = async |kind: &str, max_age| {
            let config = stream::Config {
                name: format!("KV_{name}_{kind}"),
                subjects: vec![format!("$KV.{name}_{kind}.>")],
                max_messages_per_subject: 1,
                discard: stream::DiscardPolicy::New,
                allow_rollup: true,
                allow_direct: true,
                deny_delete: true,
                max_age,
                ..config(kind)
            };
            context.get_or_create_stream(config).await?;
            anyhow::Ok(context.get_key_value(format!("{name}_{kind}")).await?)
        };
        // The broker announces a record once it has stored it, so a submitter never hears of a duplicate.
        let republish = Some(Republish {
            source: format!("{name}.records.>"),
            destination: format!("{name}.stored.>"),
            headers_only: false,
        });
        let bucket = format!("{name}_objects");
        let jobs = stream::Config { retention: RetentionPolicy::WorkQueue, ..config("jobs") };
        let mut stores = Self {
            jobs: context.get_or_create_stream(jobs).await?,
            records: context.get_or_create_stream(stream::Config { republish, ..config("records") }).await?,
            state: key_value("state", Duration::ZERO).await?,
            tries: key_value("tries", KEEP).await?,
            objects: match context.get_object_store(&bucket).await {
                Ok(store) => store,
                Err(_) => {
                    let config = object_store::Config { bucket, max_age: KEEP, num_replicas, ..Default::default() };
                    context.create_object_store(config).await?
                }
            },
        };
        super::room::limit(context, &stores.jobs).await;
        stores.jobs.info().await?;
        Ok(stores)
    }
}

impl Broker {
    /// Creates what the queue needs, unless it is there.
    pub async fn connect(address: &Address) -> anyhow::Result<Self> {
        let (name, replicas) = (address.queue.clone(), address.replicas.into());
        ensure!(
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)),
            "a queue's name has only letters, digits, `-` and `_`"
        );
        let context = jetstream::new(address.connect().await?);
        let stores = Stores::open(&context, &name, replicas).await.map_err(|error| {
            anyhow::anyhow!("cannot open the queue `{name}`: {error}; the server needs JetStream (nats-server -js)")
        })?;
        Ok(Self {
            name,
            context,
            stores,
            replicas,
            warned: Mutex::default(),
            reopened: Mutex::default(),
            uploading: Default::default(),
        })
    }

    /// What the subjects of one task's jobs start with. A worker of another task or format never sees them.
    pub(super) fn job_prefix(&self, task_hash: &str) -> String {
        format!("{}.jobs.{}-{task_hash}", self.name, super::job::FORMAT)
    }

    /// `key` is the run, a dot and the job.
    pub(super) fn record_subject(&self, key: &str) -> String {
        format!("{}.records.{key}", self.name)
    }

    /// Grows with each reconnection.
    pub(super) fn connections(&self) -> u64 {
        self.context.client().statistics().connects.load(Ordering::Relaxed)
    }

    /// Repeats `step` until it works: an outage delays documents, and fails none.
    pub(super) async fn patiently<T, F: Future<Output = anyhow::Result<T>>>(&self, step: impl Fn() -> F) -> T {
        loop {
            match step().await {
                Ok(outcome) => return outcome,
                Err(error) if is_due(&self.warned, WARNING_INTERVAL) => {
                    tracing::warn!("the broker: {error}; trying again until it works");
                }
                Err(_) => tokio::time::sleep(RETRY_PAUSE).await,
            }
            // It may have come back without its files.
            if is_due(&self.reopened, REOPEN_INTERVAL) {
                let _ = Stores::open(&self.context, &self.name, self.replicas).await;
            }
        }
    }

    pub(super) fn room_in_a_message(&self) -> usize {
        self.context.client().server_info().max_payload.saturating_sub(HEADER_ROOM)
    }

    /// The bytes that waiting jobs may take, and large ones again in the object store.
    pub(super) fn room_for_jobs(&self) -> u64 {
        u64::try_from(self.stores.jobs.cached_info().config.max_bytes).unwrap_or(u64::MAX)
    }

    /// [`put_once`](Self::put_once), if the jobs' share of the store has room. Says whether it had.
    pub(super) async fn put_job(&self, subject: &str, payload: &[u8]) -> bool {
        if payload.len() <= self.room_in_a_message() {
            return self.put_once(subject, payload).await;
        }
        let _turn = self.uploading.lock().await;
        let objects = || async { Ok(self.context.get_stream(format!("OBJ_{}_objects", self.name)).await?) };
        let used = self.patiently(objects).await.cached_info().state.bytes;
        used + payload.len() as u64 <= self.room_for_jobs() && self.put_once(subject, payload).await
    }

    /// Stores `payload` unless `subject` already has a message. A large one goes through the object store. Returns
    /// false if the stream is at its limit, which only that of the jobs has.
    pub(super) async fn put_once(&self, subject: &str, payload: &[u8]) -> bool {
        let mut message = PublishMessage::build().expected_last_subject_sequence(0);
        let room = self.room_in_a_message();
        let name = (payload.len() > room).then(|| format!("{:032x}", fastrand::u128(..)));
        if let Some(name) = &name {
            let object = ObjectMetadata { chunk_size: Some(room.clamp(1, CHUNK_BYTES)), ..name.as_str().into() };
            self.patiently(|| async { Ok(self.stores.objects.put(object.clone(), &mut &*payload).await?) }).await;
            message = message.header(OBJECT, name.as_str());
        } else {
            message = message.payload(payload.to_vec().into());
        }
        let publish = || async {
            let Err(error) = self.context.send_publish(subject.to_owned(), message.clone()).await?.await else {
                return Ok(true);
            };
            let refusal =
                std::error::Error::source(&error).and_then(|source| source.downcast_ref::<jetstream::Error>());
            match error.kind() {
                PublishErrorKind::WrongLastSequence => Ok(true),
                _ if refusal.is_some_and(|refusal| refusal.to_string().contains("maximum bytes exceeded")) => Ok(false),
                _ => Err(error.into()),
            }
        };
        let has_room = self.patiently(publish).await;
        if let Some(name) = name.filter(|_| !has_room) {
            self.discard(&name).await;
        }
        has_room
    }

    pub(super) async fn find(&self, stream: &Stream, subject: &str) -> Option<jetstream::message::StreamMessage> {
        self.patiently(|| async {
            match stream.get_last_raw_message_by_subject(subject).await {
                Err(error) if error.kind() == LastRawMessageErrorKind::NoMessageFound => Ok(None),
                outcome => Ok(Some(outcome?)),
            }
        })
        .await
    }

    /// What a message holds or stands for. `None` if its object is gone.
    pub(super) async fn unpack(&self, headers: Option<&HeaderMap>, payload: &[u8]) -> Option<Parcel> {
        let Some(name) = headers.and_then(|headers| headers.get(OBJECT)).map(|name| name.as_str()) else {
            return Some(Parcel { payload: payload.to_vec(), object: None });
        };
        self.patiently(|| async {
            let mut object = match self.stores.objects.get(name).await {
                Err(error) if error.kind() == GetErrorKind::NotFound => return Ok(None),
                outcome => outcome?,
            };
            let mut payload = Vec::new();
            tokio::time::timeout(DOWNLOAD_TIME, object.read_to_end(&mut payload)).await??;
            Ok(Some(Parcel { payload, object: Some(name.to_owned()) }))
        })
        .await
    }

    /// By its number: after a purge by subject, NATS 2.9.10 still counts the bytes against its store.
    pub(super) async fn delete_record(&self, key: &str) {
        if let Some(record) = self.find(&self.stores.records, &self.record_subject(key)).await {
            let request = serde_json::json!({"seq": record.sequence, "no_erase": true});
            let subject = format!("STREAM.MSG.DELETE.{}_records", self.name);
            let _: Result<serde_json::Value, _> = self.context.request(subject, &request).await;
        }
    }

    /// If this fails, the object expires.
    pub(super) async fn discard(&self, object: &str) {
        let _ = self.stores.objects.delete(object).await;
    }
}

/// Whether `interval` has passed since this last returned true.
fn is_due(last: &Mutex<Option<Instant>>, interval: Duration) -> bool {
    let mut last = last.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    let is_due = last.is_none_or(|time| time.elapsed() >= interval);
    if is_due {
        *last = Some(Instant::now());
    }
    is_due
}
