//! `rightshape app`.

use std::io::{self, IsTerminal};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};

use super::serve::AccessArgs;
use super::setup::{ModelArgs, ReaderArgs};
use super::signal;
use crate::document::Limits;
use crate::model::{Model, Prices};
use crate::serve::{App, Workspace};
use crate::store::DailyLedger;
use crate::task::Task;

/// In the user's folder of documents.
const DEFAULT_FOLDER: &str = "rightshape-projects";
/// Ready tasks whose input comes from a program, and not from a pile of files.
const FOR_PROGRAMS: [&str; 3] = ["math", "ticket", "tool-call"];

#[derive(clap::Args)]
pub(super) struct Args {
    /// Where the projects are kept, each in a folder of its own [default: rightshape-projects, in your documents]
    #[arg(value_name = "FOLDER")]
    folder: Option<PathBuf>,
    /// The name that decisions carry [default: the user's login]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
    /// Only print the page's address, and start no browser
    #[arg(long)]
    no_open: bool,
    /// Do not learn from reviewed documents
    #[arg(long)]
    no_learn: bool,
    #[command(flatten, next_help_heading = "Access")]
    access: AccessArgs,
    #[command(flatten)]
    reading: ReaderArgs,
    #[command(flatten)]
    models: ModelArgs,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let key = args.access.key()?;
    let usual = || Some(dirs::document_dir().or_else(dirs::home_dir)?.join(DEFAULT_FOLDER));
    let folder = args.folder.or_else(usual).context("name the folder of the projects: rightshape app FOLDER")?;
    ensure!(!folder.is_file(), "{}: it is a file; name a folder, or open a run with `review`", folder.display());

    let (models, tiers) = (args.models.clone(), args.models.tiers()?);
    let ready = Task::ready_names().filter(|name| is_for_people(name));
    let tasks = ready.map(|name| models.with_policy(Task::load(name)?, &tiers)).collect::<anyhow::Result<Vec<_>>>()?;
    tasks.iter().take(1).for_each(|task| tracing::info!("{}", tiers.describe(task)));
    let mut cascade = tiers.cascade();
    // Any project's task may cap a day's spending, and a restart must not start the day anew.
    if std::iter::once(&tiers.first).chain(&tiers.upper).any(|tier| tier.prices() != Prices::default()) {
        cascade = cascade.spending_in(Arc::new(DailyLedger::open()?));
    }

    let listener = args.access.bind()?;
    tracing::info!("the projects are in {}", folder.display());
    let workspace = Workspace {
        folder,
        cascade: Arc::new(cascade),
        reader: args.reading.reader()?,
        tasks,
        govern: Box::new(move |task| models.with_policy(task, &tiers)),
        learns: !args.no_learn,
        max_upload_bytes: usize::try_from(Limits::default().bytes).unwrap_or(usize::MAX),
    };
    let app = App::new(Some(workspace), None, name_or_login(args.by.as_deref()));
    if !args.no_open && io::stderr().is_terminal() {
        open_browser(listener.local_addr()?);
    }
    serve(&app, listener, key)?;
    Ok(ExitCode::SUCCESS)
}

pub(super) fn is_for_people(task: &str) -> bool {
    !FOR_PROGRAMS.contains(&task)
}

pub(super) fn name_or_login(name: Option<&str>) -> String {
    let login = ["USER", "USERNAME", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok());
    name.map(str::to_owned).or(login.filter(|login| !login.is_empty())).unwrap_or("reviewer".into())
}

/// Until a signal. `app` outlives the runtime: a remote tier's client must not be dropped on an async thread.
pub(super) fn serve(app: &Arc<App>, listener: TcpListener, key: Option<String>) -> io::Result<()> {
    let runtime = signal::runtime()?;
    let outcome = runtime.block_on(async {
        let stop = signal::stop_request()?;
        tracing::info!("listening on http://{}", listener.local_addr()?);
        app.clone().serve(listener, key, stop).await
    });
    app.close();
    runtime.shutdown_timeout(Duration::from_secs(1));
    outcome
}

/// A machine with no desktop has nothing to open it with, and the address is printed anyway.
fn open_browser(mut address: SocketAddr) {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let opener = match std::env::consts::OS {
        "macos" => "open",
        "windows" => "explorer",
        _ => "xdg-open",
    };
    let mut command = Command::new(opener);
    command.arg(format!("http://{address}")).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    std::thread::spawn(move || command.status());
}
