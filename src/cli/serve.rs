//! `rightshape serve`.

use std::collections::HashMap;
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::num::{NonZeroU32, NonZeroU64};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use serde_json::json;

use super::setup::{EvidenceArgs, EvidenceByTaskArgs, LocaleArgs, ModelArgs, ReaderArgs, files_by_task, share};
use super::{app, extract, signal};
use crate::cascade::{Cascade, RunFile, Tiers};
use crate::document::{Document, Reader};
use crate::eval::bucket::Forecaster;
use crate::run::Repeats;
use crate::serve::{App, Config, Corrections, Keeper, Limits, Server, Tasks, Workspace};
use crate::task::Task;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Another `model` that callers may ask for, for clients whose model name is fixed; repeatable
    #[arg(long, value_name = "NAME")]
    alias: Vec<String>,
    /// Every value of a structured chat must stand in its messages, as under a task
    #[arg(long)]
    grounded: bool,
    /// Append each record to this file, and learn from it at the next start
    #[arg(long, value_name = "RUN.jsonl")]
    out: Option<PathBuf>,
    /// With --out, accept a document whose values in the task's `key_fields` are those of an earlier one
    #[arg(long)]
    allow_duplicates: bool,
    /// Do not learn from reviewed documents
    #[arg(long)]
    no_learn: bool,
    /// Where corrections are written as labelled rows, TASK.jsonl. Without --out, it also holds their store
    #[arg(long, value_name = "FOLDER", default_value = "corrections")]
    corrections: PathBuf,
    /// Where the page keeps its projects
    #[arg(long, value_name = "FOLDER", default_value = "projects")]
    projects: PathBuf,

    /// A task to serve beside the ready ones: a task.toml, its folder or a ready task's name; repeatable
    #[arg(long, value_name = "NAME|PATH", help_heading = "Task")]
    task: Vec<PathBuf>,
    /// A bare JSON Schema to serve as a task, named after its file; repeatable
    #[arg(long, value_name = "FILE", help_heading = "Task")]
    schema: Vec<PathBuf>,

    /// An earlier run that /v1/bucket learns from; repeatable
    #[arg(long, value_name = "RUN.jsonl", help_heading = "Forecasts")]
    records: Vec<PathBuf>,
    /// The documents of those runs, which tell more than their records alone; repeatable
    #[arg(long, value_name = "INPUT", help_heading = "Forecasts")]
    documents: Vec<PathBuf>,
    /// Pass the first tier over for a request whose chance there is below this, as far as the cap allows
    #[arg(long, value_name = "SHARE", value_parser = share, requires = "escalate_to", help_heading = "Forecasts")]
    straight_up_below: Option<f64>,

    /// Requests that may wait for the model; more get 429
    #[arg(long, value_name = "N", default_value = "64", help_heading = "Limits")]
    max_waiting: u16,
    /// The size of a request's body, in MB
    #[arg(long, value_name = "MB", default_value = "20", help_heading = "Limits")]
    max_body: NonZeroU64,
    /// The time for one request, waiting included
    #[arg(long, value_name = "SECONDS", default_value = "300", help_heading = "Limits")]
    timeout: NonZeroU32,

    #[command(flatten, next_help_heading = "Access")]
    access: AccessArgs,
    #[command(flatten)]
    locale: LocaleArgs,
    #[command(flatten)]
    evidence: EvidenceByTaskArgs,
    #[command(flatten)]
    reading: ReaderArgs,
    #[command(flatten)]
    models: ModelArgs,
}

#[derive(clap::Args)]
pub(super) struct AccessArgs {
    /// The address and port. Anything but loopback needs a key
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080", value_parser = address)]
    listen: SocketAddr,
    /// The bearer key that callers must send. Prefer the variable: other users can read a command line
    #[arg(long, value_name = "KEY", env = "RIGHTSHAPE_API_KEY", hide_env_values = true)]
    api_key: Option<String>,
}

impl AccessArgs {
    pub fn key(&self) -> anyhow::Result<Option<String>> {
        let key = self.api_key.as_deref().map(str::trim).filter(|key| !key.is_empty());
        ensure!(
            key.is_some() || self.listen.ip().to_canonical().is_loopback(),
            "{} can be reached from other machines, so it needs a key; set RIGHTSHAPE_API_KEY, or listen on 127.0.0.1",
            self.listen
        );
        Ok(key.map(str::to_owned))
    }

    pub fn bind(&self) -> anyhow::Result<TcpListener> {
        TcpListener::bind(self.listen)
            .with_context(|| format!("cannot listen on {}; choose another address with --listen", self.listen))
    }
}

pub(super) fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    let key = args.access.key()?;
    let gate_file = |gate: &String| PathBuf::from(gate.split_once('=').map_or(gate.as_str(), |(_, file)| file));
    let gates: Vec<_> = args.evidence.gate.iter().flat_map(|gate| [gate.into(), gate_file(gate)]).collect();
    args.models.settle_default(&gates, args.out.as_deref())?;
    let (tiers, reader) = (args.models.tiers()?, args.reading.reader_for(&args.models)?);
    let tasks = args.tasks(&tiers, &reader)?;
    let named = tasks.named.clone();
    let run = args.out.as_deref().map(extract::open_run).transpose()?;
    let store = run.as_ref().and_then(RunFile::store).cloned();
    let corrections = Corrections::open(&args.corrections, store, &tasks.named, !args.no_learn)?;
    let cascade = Arc::new(extract::accounted(tiers.cascade(), run.as_ref(), tasks.all())?);
    let repeats = if args.allow_duplicates { Repeats::Allowed } else { Repeats::ByTask };
    let server = Arc::new(Server::new(Config {
        app: args.app(&cascade, &tiers, &reader, &tasks.named),
        cascade,
        forecaster: args.forecaster(&tasks.named, &reader)?,
        keeper: run.map(|run| Keeper::new(run, &reader, repeats)).transpose()?,
        tasks,
        reader,
        key,
        grounds_chats: args.grounded,
        aliases: args.alias.clone(),
        corrections,
        limits: Limits {
            queue: args.max_waiting.into(),
            body_bytes: args.body_bytes(),
            time: Duration::from_secs(args.timeout.get().into()),
        },
    }));
    let listener = args.access.bind()?;

    // `server` outlives the runtime: a remote tier's client must not be dropped on an async thread.
    let runtime = signal::runtime()?;
    let outcome = runtime.block_on(async {
        let stop = signal::stop_request()?;
        tracing::info!("listening on http://{}", listener.local_addr()?);
        let load = async {
            tokio::task::spawn_blocking(move || named.iter().try_for_each(|task| tiers.cascade().ready(task)))
                .await??;
            server.set_ready();
            tracing::info!("ready");
            std::future::pending::<anyhow::Result<()>>().await
        };
        tokio::select! {
            failed = load => failed,
            stopped = server.clone().serve(listener, stop) => Ok(stopped?),
        }
    });
    runtime.shutdown_timeout(Duration::from_secs(1));
    server.close()?;
    outcome.map(|()| ExitCode::SUCCESS)
}

impl Args {
    fn body_bytes(&self) -> usize {
        usize::try_from(self.max_body.get().saturating_mul(1_000_000)).unwrap_or(usize::MAX)
    }

    /// The page. It shares the server's caps, but not the run of `--out`: one caller must not read another's documents.
    fn app(&self, cascade: &Arc<Cascade>, tiers: &Tiers, reader: &Reader, tasks: &[Task]) -> Arc<App> {
        let is_offered = |task: &&Task| {
            let name = &task.id().name;
            app::is_for_people(name) || self.task.iter().any(|given| given.ends_with(name))
        };
        let (models, tiers, locale) = (self.models.clone(), tiers.clone(), self.locale);
        let govern = move |task: Task| {
            // What was chosen for a project outranks the server's flags.
            let is_chosen = task.locale().date_order.is_some() || task.locale().decimal_mark.is_some();
            let task = if is_chosen { task } else { locale.apply(task) };
            models.with_policy(task, &tiers)
        };
        let workspace = Workspace {
            folder: self.projects.clone(),
            cascade: cascade.clone(),
            reader: reader.clone(),
            tasks: tasks.iter().filter(is_offered).cloned().collect(),
            govern: Box::new(govern),
            learns: !self.no_learn,
            max_upload_bytes: self.body_bytes(),
        };
        App::new(Some(workspace), None, "reviewer".into())
    }

    fn tasks(&self, tiers: &Tiers, reader: &Reader) -> anyhow::Result<Tasks> {
        let mut named = Vec::<Task>::new();
        for task in self.task.iter().map(Task::load).chain(self.schema.iter().map(Task::from_schema_file)) {
            let task = task?;
            let name = &task.id().name;
            ensure!(named.iter().all(|other| other.id().name != *name), "two tasks are named `{name}`; rename one");
            named.push(task);
        }
        let default = if let [only] = &named[..] { Some(only.id().name.clone()) } else { None };
        for name in Task::ready_names() {
            if named.iter().all(|task| task.id().name != name) {
                named.push(Task::load(name)?);
            }
        }
        let names: Vec<_> = named.iter().map(|task| task.id().name.clone()).collect();
        let mut examples = files_by_task(&self.evidence.examples, "--examples", &names, default.as_deref())?;
        let mut gates = files_by_task(&self.evidence.gate, "--gate", &names, default.as_deref())?;
        let mut prepare = |task: Task| {
            let name = &task.id().name;
            let evidence = EvidenceArgs { examples: examples.remove(name), gate: gates.remove(name) };
            let task = self.locale.apply(task);
            self.models.govern(evidence.apply(task, self.models.first_tier_name(), reader)?, tiers)
        };
        Ok(Tasks {
            named: named.into_iter().map(&mut prepare).collect::<Result<_, _>>()?,
            default,
            inline: prepare(Task::from_schema("inline", json!({}))?)?,
            chat: prepare(Task::from_schema("chat", json!({}))?)?,
        })
    }

    fn forecaster(&self, tasks: &[Task], reader: &Reader) -> anyhow::Result<Forecaster> {
        let forecaster = Forecaster::new(self.straight_up_below);
        let examples = tasks.iter().filter_map(Task::examples).flat_map(|examples| examples.documents().to_vec());
        let mut documents: HashMap<String, Document> = examples.map(|document| (document.hash(), document)).collect();
        for document in reader.read(&self.documents) {
            match document {
                Ok(document) => drop(documents.insert(document.hash(), document)),
                Err(error) => tracing::info!("--documents: {error}"),
            }
        }
        for path in
            self.records.iter().chain(self.out.iter().filter(|out| out.is_file() && !self.records.contains(out)))
        {
            let (mut all, mut used) = (0, 0);
            for record in RunFile::read(path)? {
                let record = record?;
                let (model, document) = (self.models.first_tier_name(), documents.get(&record.document_hash));
                all += 1;
                used += usize::from(tasks.iter().any(|task| forecaster.learn(task, model, &record, document)));
            }
            if all > 0 {
                tracing::info!(
                    "{}: {used} of {all} records match a task, its examples and the first tier",
                    path.display()
                );
            }
        }
        Ok(forecaster)
    }
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let found = text.to_socket_addrs().ok().and_then(|addresses| addresses.min());
    found.ok_or_else(|| "give an address and a port, such as 127.0.0.1:8080".into())
}
