//! The options that several commands share, and what they set up.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use rightshape_engine::local::{Device, LocalOptions, tagger};

use super::{default_model, renewal};
use crate::cascade::{Tier, Tiers};
use crate::document::{Document, Reader};
use crate::eval::read_labelled;
use crate::model::{Catalog, LocalEntry, ModelEntry};
use crate::shape::{DateOrder, Locale};
use crate::store::{READER, Store};
use crate::task::{Disclosure, Examples, Gate, Task};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Task")]
pub(super) struct TaskArgs {
    /// A ready task (receipt, invoice, payable, statement, ticket, tool-call, math), a task.toml or its folder. `extract` takes several
    #[arg(long, value_name = "NAME|PATH", required_unless_present = "schema")]
    task: Vec<PathBuf>,
    /// A bare JSON Schema
    #[arg(long, value_name = "FILE")]
    schema: Vec<PathBuf>,
    #[command(flatten)]
    locale: LocaleArgs,
}

#[derive(Clone, Copy, clap::Args)]
#[command(next_help_heading = "Task")]
pub(super) struct LocaleArgs {
    /// How the documents print numbers and dates: en-US, en-GB, de, fr, nl, es, …
    #[arg(long, value_name = "TAG")]
    locale: Option<Locale>,
    /// How to read 01/02/03: day-first, month-first or year-first
    #[arg(long, value_name = "ORDER")]
    date_order: Option<DateOrder>,
}

impl LocaleArgs {
    /// Lays the flags over the task's own locale.
    pub fn apply(self, task: Task) -> Task {
        let mut locale = self.locale.unwrap_or(task.locale());
        locale.date_order = self.date_order.or(locale.date_order).or(task.locale().date_order);
        task.with_locale(locale)
    }
}

impl TaskArgs {
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.task.iter().chain(&self.schema)
    }

    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.paths().filter(|path| path.is_file())
    }

    pub fn load(&self) -> anyhow::Result<Task> {
        ensure!(self.task.len() + self.schema.len() == 1, "give one --task or --schema; only `extract` takes several");
        Ok(self.load_all()?.remove(0))
    }

    pub fn load_all(&self) -> anyhow::Result<Vec<Task>> {
        let mut tasks = Vec::<Task>::new();
        for task in self.task.iter().map(Task::load).chain(self.schema.iter().map(Task::from_schema_file)) {
            let task = task?;
            let name = &task.id().name;
            ensure!(tasks.iter().all(|other| other.id().name != *name), "two tasks are named `{name}`; rename one");
            tasks.push(self.locale.apply(task));
        }
        Ok(tasks)
    }
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Evidence")]
pub(super) struct EvidenceArgs {
    /// Labelled documents to learn from
    #[arg(long, value_name = "FILE")]
    pub examples: Option<PathBuf>,
    /// A gate from `calibrate`: answers below its threshold fail as low_confidence
    #[arg(long, value_name = "FILE")]
    pub gate: Option<PathBuf>,
}

impl EvidenceArgs {
    /// Teaches `task` the examples, and sets the gate if it was made for them and for `model`.
    pub fn apply(&self, mut task: Task, model: &str, reader: &Reader) -> anyhow::Result<Task> {
        // Before the examples are learned, which takes a while.
        let gate = self.gate.as_ref().map(|path| Gate::load(path).map(|gate| (path, gate))).transpose()?;
        if let Some((path, gate)) = &gate
            && !gate.is_current()
        {
            let options = renewal::options(&task, model, self.examples.as_deref(), path);
            return Err(gate.outdated(&options)).with_context(|| path.display().to_string());
        }
        if let Some(path) = &self.examples {
            let examples = Examples::learn(&task, read_labelled(reader, &task, path)?)
                .with_context(|| path.display().to_string())?;
            tracing::info!("{examples}");
            task = task.with_examples(examples);
        }
        if let Some((path, gate)) = gate {
            gate.check_task(&task, model).with_context(|| path.display().to_string())?;
            task = task.with_gate(gate);
        }
        Ok(task)
    }
}

/// [`EvidenceArgs`] for a command that takes several tasks.
#[derive(clap::Args)]
#[command(next_help_heading = "Evidence", about = None, long_about = None)]
pub(super) struct EvidenceByTaskArgs {
    /// Labelled documents to learn from. With several tasks, say whose: receipt=FILE
    #[arg(long, value_name = "[TASK=]FILE")]
    pub examples: Vec<String>,
    /// A gate from `calibrate`. With several tasks, say whose: receipt=FILE
    #[arg(long, value_name = "[TASK=]FILE")]
    pub gate: Vec<String>,
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Models")]
pub(super) struct ModelArgs {
    /// The first tier: a name from models.toml, ollama/NAME, a hub id, a folder, a GGUF file, or `none` for no language model [default: smollm3-3b]
    #[arg(long, value_name = "NAME|PATH")]
    pub model: Option<String>,
    /// Where a server of your own, such as llama-server or vLLM, has --model: http://localhost:8080/v1
    #[arg(long, value_name = "URL", requires = "model")]
    #[allow(rustdoc::bare_urls)]
    base_url: Option<String>,
    /// The tier that content failures go to, once: a name from models.toml, or ollama/NAME
    #[arg(long, value_name = "NAME")]
    pub escalate_to: Option<String>,
    /// Skip the second reading. It is faster, but accepts values that would be in doubt
    #[arg(long)]
    single_reading: bool,
    /// Show the model all of a document, with its repeated lines, and not a long one's likeliest passages first
    #[arg(long)]
    read_whole: bool,
    /// A models.toml whose entries are added to the built-in ones
    #[arg(long, value_name = "FILE", env = "RIGHTSHAPE_MODELS")]
    models: Option<PathBuf>,
    /// Touch no network, except for your own server on loopback, and endpoints that models.toml marks as on site
    #[arg(long)]
    offline: bool,
    /// Where a local model runs: auto, cpu, cuda or metal
    #[arg(long, value_name = "NAME", default_value = "auto")]
    device: Device,
    /// CPU threads [default: all cores]
    #[arg(long, value_name = "N", value_parser = positive)]
    threads: Option<usize>,
    /// Documents that a local model decodes at once
    #[arg(long, value_name = "N", value_parser = positive)]
    batch: Option<usize>,
    /// Memory for a local model's KV cache, in MiB
    #[arg(long, value_name = "MIB", value_parser = positive)]
    cache_memory: Option<usize>,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    names: NamesArgs,
    /// What stands in for a missing `--model`, if not the default.
    #[arg(skip)]
    kept_model: Option<String>,
}

/// Each of these replaces its key in the task's `[escalation]` table.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Escalation policy", about = None, long_about = None)]
struct PolicyArgs {
    /// What an escalation holds: document (with the failed object), or object alone [default: document]
    #[arg(long, value_name = "WHAT")]
    send: Option<Disclosure>,
    /// The cap on the escalated share, such as 0.2 or 20% [default: 0.2 for a remote tier, plus what a gate refuses]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    max_share: Option<f64>,
    /// How many of the latest documents the cap looks at [default: 500]
    #[arg(long, value_name = "N")]
    window: Option<usize>,
    /// Over the cap for a full window, create FILE, and send everything up until it is deleted
    #[arg(long, value_name = "FILE")]
    kill_switch: Option<PathBuf>,
    /// Post alerts to this URL
    #[arg(long, value_name = "URL", env = "RIGHTSHAPE_WEBHOOK", hide_env_values = true)]
    webhook: Option<String>,
    /// The cap on one document's tokens, in and out, across its attempts
    #[arg(long, value_name = "N")]
    max_document_tokens: Option<u64>,
    /// The cap on this run's spending, in US dollars
    #[arg(long, value_name = "USD")]
    max_spend: Option<f64>,
    /// The cap on each day's spending, from midnight UTC, in US dollars
    #[arg(long, value_name = "USD")]
    max_daily_spend: Option<f64>,
    /// Replace names, e-mail addresses, phone, account and card numbers with placeholders in all that goes off site
    #[arg(long)]
    redact: bool,
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Escalation policy")]
pub(super) struct NamesArgs {
    /// The model that finds names for --redact: a hub id, a name from models.toml, or a folder [default: dslim/bert-base-NER]
    #[arg(long, value_name = "NAME|PATH")]
    names_model: Option<String>,
}

impl NamesArgs {
    pub fn entry(&self, catalog: &Catalog) -> anyhow::Result<LocalEntry> {
        let name = self.names_model.as_deref().unwrap_or(tagger::DEFAULT);
        let ModelEntry::Local(entry) = catalog.resolve(name)? else {
            bail!("`{name}` is a remote model; names are found on site")
        };
        Ok(entry)
    }
}

impl ModelArgs {
    pub fn first_tier_name(&self) -> &str {
        self.model.as_deref().or(self.kept_model.as_deref()).unwrap_or(Catalog::DEFAULT_MODEL)
    }

    /// Without `--model`, stays with the model that these files name.
    pub fn settle_default<'a>(
        &mut self,
        gates: impl IntoIterator<Item = &'a PathBuf>,
        run: Option<&Path>,
    ) -> anyhow::Result<()> {
        if self.model.is_none() {
            let catalog = catalog(self.models.as_deref())?;
            self.kept_model = default_model::named_by(gates, run, &catalog);
        }
        Ok(())
    }

    pub fn tiers(&self) -> anyhow::Result<Tiers> {
        let catalog = catalog(self.models.as_deref())?;
        let mut options = LocalOptions::default();
        options.device = self.device;
        options.offline = self.offline;
        options.threads = self.threads;
        options.batch = self.batch;
        options.memory_budget = self.cache_memory.map(|mebibytes| mebibytes.saturating_mul(1 << 20));
        let tier = |name: &str| Tier::new(name, &catalog, options.clone());
        let name = self.first_tier_name();
        let first = match &self.base_url {
            Some(_) if name.eq_ignore_ascii_case("none") => bail!("--model none uses no server; drop --base-url"),
            Some(url) => Tier::new(name, &catalog.clone().with_server(name, url), options.clone())?,
            None => tier(name)?,
        };
        let mut tiers = Tiers::new(first, self.escalate_to.as_deref().map(tier).transpose()?);
        if self.names.names_model.is_some() {
            tiers = tiers.with_names_model(self.names.entry(&catalog)?);
        }
        tiers.single_reading = self.single_reading;
        tiers.reads_whole = self.read_whole;
        Ok(tiers)
    }

    /// [`with_policy`](Self::with_policy), which also says what will go where.
    pub fn govern(&self, task: Task, tiers: &Tiers) -> anyhow::Result<Task> {
        let task = self.with_policy(task, tiers)?;
        tracing::info!("{}", tiers.describe(&task));
        Ok(task)
    }

    /// Lays the policy flags over the task's own policy, and checks it against the tiers.
    pub fn with_policy(&self, task: Task, tiers: &Tiers) -> anyhow::Result<Task> {
        let (flags, mut policy) = (self.policy.clone(), task.policy().clone());
        policy.send = flags.send.unwrap_or(policy.send);
        policy.window = flags.window.unwrap_or(policy.window);
        policy.max_share = flags.max_share.or(policy.max_share);
        policy.kill_switch = flags.kill_switch.or(policy.kill_switch);
        policy.webhook = flags.webhook.or(policy.webhook);
        policy.max_document_tokens = flags.max_document_tokens.or(policy.max_document_tokens);
        policy.max_spend = flags.max_spend.or(policy.max_spend);
        policy.max_daily_spend = flags.max_daily_spend.or(policy.max_daily_spend);
        policy.redact |= flags.redact;
        let task = task.with_policy(policy)?;
        tiers.check(&task)?;
        Ok(task)
    }
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Reading")]
pub(super) struct ReaderArgs {
    /// The engine for scans and photos: pp-ocrv6-small, a folder with its models, or tesseract [default: the first that can be had]
    #[arg(long, value_name = "NAME|PATH", env = "RIGHTSHAPE_OCR")]
    ocr: Option<String>,
    /// The languages of scans and photos, by Tesseract's codes, such as deu+fra
    #[arg(long, value_name = "LANGUAGES", default_value = "eng")]
    ocr_language: String,
    /// The encoding of text files that are not Unicode, such as windows-1252
    #[arg(long, value_name = "LABEL")]
    encoding: Option<String>,
    /// Give each document in a file its own record: FILE#1, FILE#2
    #[arg(long)]
    split: bool,
}

impl ReaderArgs {
    pub fn reader(&self) -> anyhow::Result<Reader> {
        let (program, arguments) = match super::PARSER.get() {
            Some(parser) => parser.clone(),
            None => (std::env::current_exe()?, vec!["parse-document".into()]),
        };
        let mut reader = Reader::new().ocr_language(&self.ocr_language).isolate(program, arguments);
        if let Some(name) = self.ocr.as_ref().filter(|name| !name.is_empty()) {
            reader = reader.ocr(name).context("--ocr")?;
        }
        if let Some(label) = &self.encoding {
            reader = reader.encoding(label).context("--encoding")?;
        }
        Ok(if self.split { reader.split() } else { reader })
    }

    /// A reader that keeps to `--offline`, and takes the OCR models that were carried with the others.
    pub fn reader_for(&self, models: &ModelArgs) -> anyhow::Result<Reader> {
        let folder = catalog(models.models.as_deref())?.carried_ocr(models.model.as_deref());
        Ok(self.reader()?.offline(models.offline).ocr_models_in(folder))
    }

    /// Reads as the batch that made the run did, unless a flag says otherwise.
    pub fn reader_of(&self, store: &Store) -> anyhow::Result<Reader> {
        let reader = store.with_scans(&self.reader()?);
        let has_flags = self.ocr_language != "eng" || self.encoding.is_some() || self.split;
        if has_flags {
            return Ok(reader);
        }
        Ok(store.read(|db| db.note(READER))?.into_iter().fold(reader, Reader::with_settings))
    }
}

pub(super) fn catalog(own: Option<&Path>) -> anyhow::Result<Catalog> {
    Ok(own.into_iter().try_fold(Catalog::default(), Catalog::with_file)?)
}

/// Every document of a file that must be readable as a whole.
pub(super) fn read_all(reader: &Reader, path: &Path) -> anyhow::Result<Vec<Document>> {
    Ok(reader.read(&[path.to_owned()]).collect::<Result<_, _>>()?)
}

/// A mistyped path should not cost a model's start. Among good inputs it is just a failed record.
pub(super) fn ensure_an_input_exists(inputs: &[PathBuf]) -> anyhow::Result<()> {
    match inputs.first() {
        Some(first) if !inputs.iter().any(|input| input.as_os_str() == "-" || input.exists()) => {
            bail!("{}: no such file or folder; check the path, or give `-` for standard input", first.display())
        }
        _ => Ok(()),
    }
}

pub(super) fn share(text: &str) -> Result<f64, &'static str> {
    let (digits, whole) = text.trim().strip_suffix('%').map_or((text, 1.0), |digits| (digits, 100.0));
    let share = digits.trim().replace(',', ".").parse().map(|number: f64| number / whole);
    share.ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("give a share from 0 to 1, or a percentage such as 5%")
}

fn positive(text: &str) -> Result<usize, std::num::ParseIntError> {
    text.parse::<std::num::NonZeroUsize>().map(usize::from)
}

/// The files of `--examples` or `--gate`, each given as `TASK=FILE`, or as `FILE` for the `default` task.
pub(super) fn files_by_task(
    given: &[String],
    flag: &str,
    names: &[String],
    default: Option<&str>,
) -> anyhow::Result<HashMap<String, PathBuf>> {
    let mut files = HashMap::new();
    for argument in given {
        let named = argument.split_once('=').filter(|(name, _)| names.iter().any(|known| known == name));
        let Some((name, file)) = named.or(default.map(|name| (name, argument.as_str()))) else {
            bail!("{flag} {argument}: say whose it is, as TASK=FILE; the tasks are {}", names.join(", "))
        };
        ensure!(files.insert(name.to_owned(), Path::new(file).into()).is_none(), "{flag} is given twice for `{name}`");
    }
    Ok(files)
}
