//! The files of the OCR models: which ones a language needs, and where they are on the hub or in a folder.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rightshape_base::ErrorKind;
use serde::Deserialize;

use super::{Quantization, folder, hub};
use crate::local::LoadError;
use crate::model::LocalEntry;

/// The name of the engine that runs in process.
pub const DEFAULT: &str = "pp-ocrv6-small";
/// Its folder in one that `pull` wrote.
pub const CARRIED: &str = "ocr";
/// The files of a repository. A recogniser's settings hold its alphabet.
const NETWORK: &str = "inference.onnx";
const SETTINGS: &str = "inference.yml";

static PUBLISHED: LazyLock<Published> =
    LazyLock::new(|| toml::from_str(include_str!("ocr.toml")).expect("the embedded list is valid"));

#[derive(Deserialize)]
struct Published {
    detector: Source,
    recognisers: Vec<Source>,
}

#[derive(Deserialize)]
struct Source {
    repo: String,
    revision: String,
    /// The first word of its name, unless it is the default.
    script: Option<String>,
    #[serde(default)]
    languages: String,
}

/// The ONNX files of an engine.
pub struct Files {
    /// That of the recogniser, in small letters: `pp-ocrv6-small`.
    pub name: String,
    /// It finds the lines.
    pub detector: PathBuf,
    /// It reads them.
    pub recogniser: PathBuf,
}

/// The models for `languages`, such as `deu+fra`: from `folder`, or else from the hub's cache, which is filled first if
/// need be. The error is of the kind [`ErrorKind::Unsupported`] if no recogniser has their script.
pub fn files(folder: Option<&Path>, languages: &str, offline: bool) -> Result<Files, LoadError> {
    let reads = |source: &&Source| {
        languages
            .split('+')
            .all(|wanted| wanted == "eng" || source.languages.split_whitespace().any(|own| own == wanted))
    };
    let recogniser = PUBLISHED.recognisers.iter().find(reads).ok_or_else(|| {
        LoadError::new(format!("no PP-OCR model reads `{languages}`"), "Check the codes, which are Tesseract's")
    })?;
    if let Some(folder) = folder {
        return in_folder(folder, recogniser);
    }
    Ok(Files {
        name: engine_name(recogniser.name()),
        detector: PUBLISHED.detector.fetch(&[NETWORK], offline)?,
        recogniser: recogniser.fetch(&[NETWORK, SETTINGS], offline)?,
    })
}

/// Makes the models for `languages` ready for use with no network, and returns their folder. With `carried`, they are
/// copied into that folder, beside those of other languages.
pub fn pull(from: Option<&Path>, languages: &str, offline: bool, carried: Option<&Path>) -> Result<PathBuf, LoadError> {
    let Files { name, detector, recogniser } = files(from, languages, offline)?;
    let Some(carried) = carried else { return Ok(recogniser.with_file_name("")) };
    let settings = recogniser.with_extension("yml");
    let mut sources = vec![("det.onnx".to_owned(), detector), (format!("{name}-rec.onnx"), recogniser)];
    if settings.is_file() {
        sources.push((format!("{name}-rec.yml"), settings));
    }
    folder::add_files(carried, DEFAULT, &LocalEntry::default(), CARRIED, &carried.join(CARRIED), &sources)?;
    Ok(carried.join(CARRIED))
}

impl Source {
    fn name(&self) -> &str {
        self.repo.rsplit('/').next().unwrap_or_default()
    }

    /// Its network's file.
    fn fetch(&self, names: &[&str], offline: bool) -> Result<PathBuf, LoadError> {
        let entry = LocalEntry { revision: Some(self.revision.clone()), ..LocalEntry::default() };
        match hub::Repo::new(&self.repo, &entry, Quantization::named(None)?).fetch_files(names, offline) {
            Ok(folder) => Ok(folder.join(NETWORK)),
            Err(error) => {
                let remedy = "Run `rightshape pull pp-ocrv6-small --out FOLDER` where the hub can be reached, and name \
                              that folder with --ocr";
                Err(LoadError::new(error.cause(), remedy).of(error.kind()))
            }
        }
    }
}

fn words(name: &str) -> impl Iterator<Item = String> {
    name.split(['_', '-']).map(str::to_lowercase)
}

/// `PP-OCRv6_small_rec_onnx` gives `pp-ocrv6-small`.
fn engine_name(recogniser: &str) -> String {
    let own: Vec<_> = words(recogniser).filter(|word| !["rec", "onnx", "infer"].contains(&word.as_str())).collect();
    if own.is_empty() { "pp-ocr".into() } else { own.join("-") }
}

/// A model is an ONNX file, or a copy of its repository, with `det` or `rec` among the words of its name.
fn in_folder(folder: &Path, wanted: &Source) -> Result<Files, LoadError> {
    let inner = folder.join(CARRIED);
    let folder = if inner.is_dir() { &inner } else { folder };
    let mut models = Vec::new();
    for entry in folder.read_dir().map_err(|error| LoadError::unreadable(folder, error))?.flatten() {
        let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
        match name.strip_suffix(".onnx") {
            Some(stem) => models.push((stem.to_owned(), path)),
            None if path.join(NETWORK).is_file() => models.push((name, path.join(NETWORK))),
            None => {}
        }
    }
    models.sort();
    let with = |part: &'static str| models.iter().filter(move |(name, _)| words(name).any(|word| word == part));
    let (Some((_, detector)), Some(_)) = (with("det").next(), with("rec").next()) else {
        let cause = format!("{} holds no pair of OCR models", folder.display());
        let remedy = "Name a folder that `rightshape pull` wrote, or one with two ONNX models called `det` and `rec`";
        return Err(LoadError::new(cause, remedy).of(ErrorKind::NotFound));
    };

    let script_of = |name: &str| {
        PUBLISHED
            .recognisers
            .iter()
            .filter_map(|own| own.script.as_ref())
            .find(|&own| words(name).next().as_ref() == Some(own))
    };
    let Some((name, recogniser)) = with("rec").find(|(name, _)| script_of(name) == wanted.script.as_ref()) else {
        let cause = format!("{} lacks the recogniser {}", folder.display(), wanted.name());
        return Err(LoadError::new(
            cause,
            "Add it with `rightshape pull pp-ocrv6-small --ocr-language … --out FOLDER`",
        ));
    };
    for file in [detector, recogniser, &recogniser.with_extension("yml")] {
        folder::verify(file)?;
    }
    Ok(Files { name: engine_name(name), detector: detector.clone(), recogniser: recogniser.clone() })
}
