//! One go at the documents, by each way in.

use std::process::Command;

use reqwest::blocking::Client;
use serde_json::Value;

use super::provider::Provider;
use super::{ORDERS, Round};
use crate::cascade::command::{Desk, finish, on_a_small_disk};
use crate::orders::{accepted, order};
use crate::queue::Site;
use crate::serve::{Daemon, wait_until};

pub(super) trait Way: Sized {
    /// `None` if a program is missing.
    fn start(tiers: String) -> Option<Self>;
    fn desk(&self) -> &Desk;
    /// Says whether spending counts from zero afterwards.
    fn go(&mut self, round: &Round, provider: &Provider) -> bool;
}

fn launch(mut command: Command, round: &Round) -> Daemon {
    match round.disk {
        Some(blocks) => Daemon::start(&mut on_a_small_disk(&command, blocks)),
        None => Daemon::start(&mut command),
    }
}

/// Waits for the end of `process`, or for a stalled request. Says whether it was that.
fn stalls(process: &mut Daemon, provider: &Provider) -> bool {
    wait_until(|| provider.books().is_stalled || !process.is_running());
    provider.books().is_stalled
}

fn kill(process: Daemon, desk: &Desk, provider: &Provider) {
    drop(process);
    // What the process had sent is still being answered.
    std::thread::sleep(std::time::Duration::from_millis(300));
    provider.forgive_those_on_their_way(desk.path());
    provider.books().is_stalled = false;
}

pub(super) struct Extract(Desk, String);

impl Way for Extract {
    fn start(tiers: String) -> Option<Self> {
        Some(Self(Desk::new(&[]), tiers))
    }

    fn desk(&self) -> &Desk {
        &self.0
    }

    fn go(&mut self, round: &Round, provider: &Provider) -> bool {
        let Self(desk, tiers) = &*self;
        let list = if round.has_absolute_paths { desk.path().join("list.csv") } else { "list.csv".into() };
        let line = format!("extract --schema order.json --out run.jsonl {tiers} {}", list.display());
        let mut process = launch(desk.command(&line), round);
        if stalls(&mut process, provider) {
            kill(process, desk, provider);
            return false;
        }
        let status = process.exit_status();
        assert!(status < Some(2) || round.disk.is_some(), "{status:?}");
        status < Some(2)
    }
}

pub(super) struct Serve(Desk, String);

impl Way for Serve {
    fn start(tiers: String) -> Option<Self> {
        Some(Self(Desk::new(&[]), tiers))
    }

    fn desk(&self) -> &Desk {
        &self.0
    }

    /// A client uploads what has no accepted record yet, all under one name.
    fn go(&mut self, round: &Round, provider: &Provider) -> bool {
        let Self(desk, tiers) = &*self;
        let line = format!("serve --listen 127.0.0.1:0 --schema order.json --out run.jsonl {tiers}");
        let mut server = launch(desk.command(&line), round);
        let url = server.says("listening on ") + "/v1/extract";
        let (client, done) = (Client::builder().no_proxy().build().unwrap(), accepted(desk));
        let uploads = std::thread::spawn(move || {
            let upload = |number| {
                let head = "--cut\r\nContent-Disposition: form-data; name=\"file\"; filename=\"scan.txt\"";
                let request = client.post(&url).header("content-type", "multipart/form-data; boundary=cut");
                let answer = request.body(format!("{head}\r\n\r\n{}\r\n--cut--\r\n", order(number))).send().ok()?;
                answer.json::<Value>().ok()?["value"]["number"].as_u64()
            };
            ORDERS.filter(|number| !done.contains(number)).filter_map(upload).collect::<Vec<_>>()
        });
        wait_until(|| provider.books().is_stalled || uploads.is_finished());
        if provider.books().is_stalled {
            kill(server, desk, provider);
        } else {
            server.signal("TERM");
            assert_eq!(server.exit_status(), Some(0));
        }
        let (told, kept) = (uploads.join().unwrap(), accepted(desk));
        assert!(told.iter().all(|number| kept.contains(number)), "the client was told {told:?}, and {kept:?} are kept");
        let committed = "SELECT total(body ->> 'committed') FROM notes WHERE name = 'ledger'";
        crate::review::store(desk).query_row(committed, (), |row| row.get::<_, f64>(0)).unwrap() == 0.0
    }
}

pub(super) struct Queue {
    worker: Option<Daemon>,
    site: Site,
    tiers: String,
}

impl Way for Queue {
    fn start(tiers: String) -> Option<Self> {
        Some(Self { worker: None, site: Site::start(&[], "")?, tiers })
    }

    fn desk(&self) -> &Desk {
        &self.site.desk
    }

    /// It ends once the queue is idle, so that no request falls between two rounds.
    fn go(&mut self, round: &Round, provider: &Provider) -> bool {
        let Self { worker, site, tiers } = self;
        let line = "submit --schema order.json --out run.jsonl list.csv";
        let mut submit = launch(site.command(line), round);
        loop {
            worker.get_or_insert_with(|| site.worker(&format!("{tiers} --ack-wait 1")));
            if !stalls(&mut submit, provider) {
                if submit.exit_status() < Some(2) {
                    break;
                }
                assert!(round.disk.is_some());
                submit = Daemon::start(&mut site.command(line));
                continue;
            }
            match round.victim {
                0 => kill(worker.take().unwrap(), &site.desk, provider),
                1 => {
                    drop(submit);
                    submit = Daemon::start(&mut site.command(line));
                }
                _ => {
                    site.lose_broker();
                    provider.forgive_those_not_in(&site.desk.path().join("run.jsonl"));
                }
            }
            provider.books().is_stalled = false;
        }
        finish(&mut site.command("fleet --reset-spending")).status == 0
    }
}
