//! Cases and vocabularies, from files or from the ready tasks.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::Fallible;

const LLAMA3_END_OF_TEXT: u32 = 128_001;
const LONGEST_BUILT_TOKEN: usize = 8;

#[derive(Deserialize)]
pub struct Case {
    pub id: String,
    pub schema: Box<RawValue>,
    #[serde(default)]
    pub tests: Vec<Test>,
}

#[derive(Deserialize)]
pub struct Test {
    pub valid: bool,
    #[serde(default)]
    pub text: String,
    pub tokens: Option<Vec<u32>>,
}

pub type Cases = Box<dyn Iterator<Item = Fallible<Case>>>;

pub struct Tokens {
    pub bytes: Vec<Option<Vec<u8>>>,
    pub end_of_text: u32,
    by_byte: HashMap<u8, u32>,
}

impl Tokens {
    fn new(bytes: Vec<Option<Vec<u8>>>, end_of_text: u32) -> Self {
        let single = |(token, id): (&Option<Vec<u8>>, u32)| match token.as_deref() {
            Some(&[byte]) => Some((byte, id)),
            _ => None,
        };
        Self { by_byte: bytes.iter().zip(0..).filter_map(single).collect(), bytes, end_of_text }
    }

    pub fn single_bytes(&self, text: &str) -> Option<Vec<u32>> {
        text.bytes().map(|byte| self.by_byte.get(&byte).copied()).collect()
    }
}

fn json_lines<T: DeserializeOwned>(path: &Path) -> Fallible<impl Iterator<Item = Fallible<T>> + use<T>> {
    let name = path.display().to_string();
    let file = File::open(path).map_err(|error| format!("cannot open {name}: {error}"))?;
    let reader: Box<dyn Read> =
        if name.ends_with(".gz") { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    let lines = BufReader::new(reader)
        .lines()
        .zip(1..)
        .filter(|(line, _)| !line.as_ref().is_ok_and(|line| line.trim().is_empty()));
    Ok(lines.map(move |(line, number)| {
        let parsed = line.and_then(|line| Ok(serde_json::from_str(&line)?));
        Ok(parsed.map_err(|error| format!("{name}, line {number}: {error}"))?)
    }))
}

pub fn cases(path: &Path) -> Fallible<Cases> {
    Ok(Box::new(json_lines(path)?))
}

/// Line N is token N's bytes in hex, or null for a control token.
pub fn tokens(path: &Path, end_of_text: Option<u32>) -> Fallible<Tokens> {
    let decode = |hex: String| {
        let pairs = (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok());
        pairs.collect::<Option<Vec<u8>>>().ok_or_else(|| format!("{}: `{hex}` is not hex", path.display()))
    };
    let lines = json_lines::<Option<String>>(path)?.map(|line| Ok(line?.map(decode).transpose()?));
    let bytes: Vec<_> = lines.collect::<Fallible<_>>()?;
    let llama3 = (bytes.get(LLAMA3_END_OF_TEXT as usize) == Some(&None)).then_some(LLAMA3_END_OF_TEXT);
    let last_control = bytes.iter().rposition(Option::is_none).map(|id| id as u32);
    let end_of_text = end_of_text.or(llama3).or(last_control).ok_or("no control token; name one with --end-of-text")?;
    Ok(Tokens::new(bytes, end_of_text))
}

/// Each ready task's schema and sample answer. So that nothing need be downloaded, the vocabulary is built from the
/// tasks' own files: every byte, and every short run of bytes that they hold.
pub fn ready_tasks() -> Fallible<(Cases, Tokens)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("grammars");
    let listing = std::fs::read_dir(&folder).map_err(|error| format!("cannot list {}: {error}", folder.display()))?;
    let mut tasks: Vec<_> =
        listing.flatten().map(|entry| entry.path()).filter(|task| task.join("schema.json").is_file()).collect();
    tasks.sort();
    let read = |task: &Path, file| {
        std::fs::read_to_string(task.join(file)).map_err(|error| format!("{}/{file}: {error}", task.display()))
    };
    let mut texts = Vec::new();
    for task in &tasks {
        texts.push((read(task, "schema.json")?, read(task, "sample.json")?));
    }

    let files = texts.iter().flat_map(|(schema, sample)| [schema, sample]);
    let runs = files.flat_map(|text| (2..=LONGEST_BUILT_TOKEN).flat_map(|length| text.as_bytes().windows(length)));
    let mut pieces: Vec<Vec<u8>> = runs.map(Vec::from).chain((0..=u8::MAX).map(|byte| vec![byte])).collect();
    pieces.sort();
    pieces.dedup();
    let longest_first = |mut text: &[u8]| {
        let next = || {
            let id = (1..=text.len().min(LONGEST_BUILT_TOKEN))
                .rev()
                .find_map(|end| pieces.binary_search(&text[..end].to_vec()).ok())?;
            text = &text[pieces[id].len()..];
            Some(id as u32)
        };
        std::iter::from_fn(next).collect()
    };

    let mut cases = Vec::new();
    for (task, (schema, sample)) in tasks.iter().zip(&texts) {
        let text = sample.trim().to_owned();
        let tests = vec![Test { valid: true, tokens: Some(longest_first(text.as_bytes())), text }];
        let id = task.file_name().unwrap_or_default().to_string_lossy().into_owned();
        cases.push(Ok(Case { id, schema: RawValue::from_string(schema.clone())?, tests }));
    }
    println!("{} ready tasks, with a vocabulary of {} tokens built from their files", cases.len(), pieces.len());
    let end_of_text = pieces.len() as u32;
    Ok((Box::new(cases.into_iter()), Tokens::new(pieces.into_iter().map(Some).chain([None]).collect(), end_of_text)))
}
