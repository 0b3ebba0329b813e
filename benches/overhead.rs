//! The token mask's share of the time per token, with a real model.
//!
//! `cargo bench --bench overhead -- [--model NAME|PATH] [--schema FILE] [--prompt FILE] [--runs N]`

use std::error::Error;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use rightshape::local::{LocalModel, LocalOptions};
use rightshape::model::{Catalog, Message, Model, ModelEntry, Request, Role};
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const USAGE: &str = "options: --model NAME|PATH, --schema FILE, --prompt FILE, --runs N";
/// As the receipt task has it.
const MAX_TOKENS: usize = 256;
const PROMPT: &str = "Give the company, date, address, items and total of this receipt as JSON.\n\n\
    HARBOUR LIGHTS CAFE\n12 Quay Street, Port Ellen\nDate: 2026-02-03\nFlat white 3.40\nAlmond croissant 2.95\n\
    Orange juice 3.10\nTOTAL 9.45";

fn receipt_schema() -> Value {
    let object = |properties: Value| {
        let required: Vec<_> = properties.as_object().into_iter().flat_map(|map| map.keys().cloned()).collect();
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
    };
    let amount = json!({"type": "number", "minimum": 0});
    object(json!({
        "company": {"type": "string", "maxLength": 80},
        "date": {"type": "string", "format": "date"},
        "address": {"type": "string"},
        "items": {"type": "array", "items": object(json!({"name": {"type": "string"}, "price": amount}))},
        "total": amount,
    }))
}

/// Sums over some runs. `seconds` leaves out the prompt: it runs from the first token that the model chose.
#[derive(Default)]
struct Timing {
    tokens: f64,
    seconds: f64,
    mask_seconds: f64,
}

impl Timing {
    fn measure(model: &LocalModel, request: &Request, runs: usize) -> Result<Self> {
        let mut timing = Self::default();
        for _ in 0..runs {
            let (times, mut request) = (Arc::new(Mutex::new(Vec::new())), request.clone());
            let clock = times.clone();
            request.stop = Some(Arc::new(move |_| {
                clock.lock().expect("no panic").push(Instant::now());
                false
            }));
            let completion = model.generate(&request)?;
            let forced = completion.scores.iter().take_while(|score| score.log_probability == 0.0).count();
            let start = *times.lock().expect("no panic").get(forced).ok_or("the answer is too short to time")?;
            timing.seconds += start.elapsed().as_secs_f64();
            timing.tokens += (completion.scores.len() - forced - 1) as f64;
            timing.mask_seconds += completion.mask_seconds;
        }
        Ok(timing)
    }

    fn print(&self, name: &str) {
        let Self { tokens, seconds, mask_seconds } = self;
        let (token, mask, share) =
            (1e3 * seconds / tokens, 1e6 * mask_seconds / tokens, 100.0 * mask_seconds / seconds);
        println!("{name:<20}{tokens:>8}{token:>12.2}{mask:>16.1}{share:>11.3}%");
    }
}

fn main() -> Result<()> {
    let (mut name, mut schema, mut prompt, mut runs) = ("smollm2-135m".to_owned(), receipt_schema(), PROMPT.into(), 5);
    let mut arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    while let Some(option) = arguments.next() {
        let value = arguments.next().ok_or(USAGE)?;
        let read = || std::fs::read_to_string(&value).map_err(|error| format!("{value}: {error}"));
        match option.as_str() {
            "--model" => name = value,
            "--schema" => schema = serde_json::from_str(read()?.trim_start_matches('\u{feff}'))?,
            "--prompt" => prompt = read()?,
            "--runs" => runs = value.parse()?,
            _ => return Err(USAGE.into()),
        }
    }
    let ModelEntry::Local(entry) = Catalog::default().resolve(&name)? else {
        return Err("the model must be local".into());
    };
    let mut options = LocalOptions::default();
    // Speculation would make the time per token depend on the text.
    options.speculation = false;
    let model = LocalModel::load(&name, &entry, &options)?;
    let free = Request::new(vec![Message::new(Role::User, prompt)], MAX_TOKENS);
    let mut masked = free.clone();
    masked.schema = Some(Arc::new(schema));

    println!("{name} on {}. Mask time covers compiling, masks, applying them and forced tokens.", model.kernels());
    println!("{:<20}{:>8}{:>12}{:>16}{:>12}", "", "tokens", "ms a token", "mask µs a token", "mask share");
    Timing::measure(&model, &free, runs)?.print("free");
    Timing::measure(&model, &masked, 1)?.print("masked, first run");
    Timing::measure(&model, &masked, runs)?.print("masked, later runs");
    Ok(())
}
