//! `submit` and `worker`, as processes around a real `nats-server`. The tiers are mocked APIs.

mod access;
mod faults;
mod runs;
mod store;

use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;

use rightshape::Record;
use serde_json::json;

use crate::cascade::command::Desk;
use crate::orders::{SCHEMA, always_right, number_in, right_answer};
use crate::remote::mock::Mock;
use crate::serve::{Daemon, skip};

/// A broker, and a folder with the schema `order.json` to run commands in.
pub struct Site {
    broker: Option<Daemon>,
    program: PathBuf,
    port: u16,
    pub desk: Desk,
}

impl Site {
    /// `None` if there is no `nats-server`. `config` is added to the broker's file.
    pub fn start(models: &[(&str, &Mock)], config: &str) -> Option<Self> {
        let folders = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
            .chain(["/usr/sbin".into()])
            .collect::<Vec<_>>();
        let Some(program) = folders.iter().map(|folder| folder.join("nats-server")).find(|path| path.is_file()) else {
            skip("install nats-server to test the queue");
            return None;
        };
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut site = Self { broker: None, program, port, desk: Desk::new(models) };
        site.desk.write("order.json", SCHEMA);
        let (store, server) = if config.starts_with("max_file_store") { (config, "") } else { ("", config) };
        let config = format!("listen: 127.0.0.1:{port}\njetstream {{\nstore_dir: store\n{store}\n}}\n{server}");
        site.desk.write("nats.conf", &config);
        site.start_broker();
        Some(site)
    }

    fn start_broker(&mut self) {
        let mut command = Command::new(&self.program);
        self.broker
            .insert(Daemon::start(command.args(["-c", "nats.conf"]).current_dir(self.desk.path())))
            .says("Server is ready");
    }

    pub fn lose_broker(&mut self) {
        self.broker = None;
        std::fs::remove_dir_all(self.desk.path().join("store")).unwrap();
        self.start_broker();
    }

    /// Writes `orders.jsonl`, in which the document with the id N holds the number N.
    fn orders(&self, numbers: std::ops::Range<u64>) {
        let row = |number| json!({"id": number, "text": format!("Order number {number} of today")}).to_string() + "\n";
        self.desk.write("orders.jsonl", &numbers.map(row).collect::<String>());
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = self.desk.command(line.trim());
        command.env("NATS_URL", format!("nats://127.0.0.1:{}", self.port));
        command
    }

    pub fn worker(&self, flags: &str) -> Daemon {
        let mut worker = Daemon::start(&mut self.command(&format!("worker --schema order.json {flags}")));
        worker.says("ready for ");
        worker
    }

    fn submit(&self, flags: &str) -> Daemon {
        Daemon::start(&mut self.command(&format!("submit --schema order.json orders.jsonl --out run.jsonl {flags}")))
    }

    /// Every line of `run.jsonl`, by id.
    fn records(&self) -> Vec<Record> {
        let mut records: Vec<Record> =
            self.desk.read("run.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        records.sort_by_key(|record| record.id.parse::<u64>().ok());
        records
    }

    #[track_caller]
    fn assert_one_right_record_each(&self, numbers: std::ops::Range<u64>) {
        let found: Vec<_> = self.records().into_iter().map(|record| (record.id, record.value)).collect();
        assert_eq!(found, numbers.map(|number| (number.to_string(), json!({"number": number}))).collect::<Vec<_>>());
    }
}
