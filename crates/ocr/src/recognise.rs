//! Reads one line, by greedy CTC decoding (Graves et al., 2006).

use std::path::Path;

use yaml_rust2::{Yaml, YamlLoader};

use crate::Picture;
use crate::line::Line;
use crate::network::{Error, Network};
use crate::picture::Pyramid;

/// The height of the network's input.
pub(crate) const HEIGHT: usize = 48;
/// The network gives one frame for this many columns.
const STRIDE: usize = 8;
/// A longer line is squeezed: it would be 300 letters of print.
const WIDEST: usize = 6400;
/// The first class. The last one is the space.
const BLANK: usize = 0;

pub(crate) struct Recogniser {
    network: Network,
    /// The text of each class.
    classes: Vec<String>,
}

/// One character of a line.
#[derive(Clone, Debug)]
pub(crate) struct Letter {
    pub text: String,
    /// The column of the strip at which it was read.
    pub at: f64,
    pub confidence: f32,
    /// The chance that a space stands before it.
    pub space: f32,
}

/// A line as it was read.
pub(crate) struct Reading {
    pub line: Line,
    /// What the network was shown.
    pub strip: Picture,
    pub letters: Vec<Letter>,
}

impl Reading {
    /// How far forward of the line's centre a column of the strip lies.
    pub fn forward(&self, column: f64) -> f64 {
        (column / self.strip.width() as f64 - 0.5) * self.line.length
    }

    /// How much was read, counting what is sure far more than what is not.
    pub fn weight(&self) -> f32 {
        self.letters.iter().map(|letter| letter.confidence.powi(4)).sum()
    }

    /// The columns from one letter to the next, if there are enough to tell.
    pub fn pitch(&self) -> Option<f64> {
        let steps = self.letters.windows(2).filter(|pair| pair[1].space < 0.5).map(|pair| pair[1].at - pair[0].at);
        let steps: Vec<f64> = steps.collect();
        (steps.len() >= 4).then(|| steps.iter().sum::<f64>() / steps.len() as f64)
    }

    pub fn mean_confidence(&self) -> f32 {
        self.letters.iter().map(|letter| letter.confidence).sum::<f32>() / self.letters.len().max(1) as f32
    }
}

impl Recogniser {
    /// The alphabet is in the `.yml` file of the same name, as PaddleOCR exports it, or else in the model's metadata.
    pub fn load(file: &Path) -> Result<Self, Error> {
        let (network, settings) = (Network::load(file)?, file.with_extension("yml"));
        let alphabet = match network.metadata("character") {
            Some(listed) if !settings.exists() => listed.lines().map(String::from).collect(),
            _ => alphabet_in(&settings)?,
        };
        let classes = [String::new()].into_iter().chain(alphabet.iter().map(|own| plain(own))).chain([" ".into()]);
        Ok(Self { network, classes: classes.collect() })
    }

    pub fn knows(&self, character: char) -> bool {
        character.is_ascii() || self.classes.iter().any(|class| class.starts_with(character))
    }

    /// `squeeze` is the share of its width at which the network sees it.
    pub fn read(&self, page: &Pyramid, line: Line, squeeze: f64) -> Result<Reading, Error> {
        // The network drops a letter that touches the edge.
        let line = Line { length: line.length + 0.3 * line.height, ..line };
        let step = line.height / HEIGHT as f64;
        let width = ((squeeze * line.length / step) as usize).clamp(2 * STRIDE, WIDEST).next_multiple_of(STRIDE);
        let strip = page.view(width, HEIGHT, step, |at| {
            line.point((at.x / width as f64 - 0.5) * line.length, (at.y - HEIGHT as f64 / 2.0) * step)
        });
        let ([_, frames, classes], probabilities) = self.network.run::<3>(&strip, channels_for(&strip))?;
        if classes != self.classes.len() {
            let listed = self.classes.len();
            return Err(self.network.error(format!("it has {classes} classes, but its alphabet gives {listed}")));
        }
        let letters = self.decode(&probabilities, width as f64 / frames as f64);
        Ok(Reading { line, strip, letters })
    }

    /// A letter's confidence is what no other character takes from it, in its own frames and in the blank ones beside
    /// them. So a decimal point that was nearly read makes its neighbours unsure.
    fn decode(&self, probabilities: &[f32], stride: f64) -> Vec<Letter> {
        let frames: Vec<&[f32]> = probabilities.chunks_exact(self.classes.len()).collect();
        let best: Vec<usize> = frames.iter().map(|frame| likeliest(frame)).collect();
        let space_class = self.classes.len() - 1;
        let is_letter = |class: usize| !self.classes[class].trim().is_empty();
        let mut runs = Vec::new();
        let mut start = 0;
        for run in best.chunk_by(|one, other| one == other) {
            if is_letter(run[0]) {
                runs.push((run[0], start..start + run.len()));
            }
            start += run.len();
        }

        let mut letters = Vec::with_capacity(runs.len());
        for (index, (class, own)) in runs.iter().enumerate() {
            let (before, after) = (index.checked_sub(1).map(|before| &runs[before]), runs.get(index + 1));
            let gap_before = before.map_or(0, |(_, frames)| frames.end)..own.start;
            let gap_after = own.end..after.map_or(frames.len(), |(_, frames)| frames.start);
            let rivals = |frame: usize, neighbour: Option<&(usize, _)>| {
                let of = |class: usize| frames[frame][class];
                let neighbour = neighbour.filter(|(other, _)| other != class).map_or(0.0, |(other, _)| of(*other));
                1.0 - of(BLANK) - of(space_class) - of(*class) - neighbour
            };
            let peak = own.clone().max_by(|&one, &other| frames[one][*class].total_cmp(&frames[other][*class]));
            let peak = peak.unwrap_or(own.start);
            // A letter between two frames is shared by them.
            let near = &frames[peak.saturating_sub(1)..frames.len().min(peak + 2)];
            let present = near.iter().map(|frame| frame[*class]).sum::<f32>();
            // What was nearly read beyond a space belongs to no word.
            let beside = |frame: &usize| best[*frame] == BLANK;
            let lost_before = gap_before.clone().rev().take_while(beside).map(|frame| rivals(frame, before));
            let lost_after = gap_after.take_while(beside).map(|frame| rivals(frame, after));
            let lost = lost_before.chain(lost_after).fold(rivals(peak, None), f32::max);
            let space_in = |frame: usize| if best[frame] == BLANK { frames[frame][space_class] } else { 1.0 };
            letters.push(Letter {
                text: self.classes[*class].clone(),
                at: (own.start + own.end) as f64 / 2.0 * stride,
                confidence: present.min(1.0 - lost).clamp(0.0, 1.0),
                space: gap_before.map(space_in).fold(0.0, f32::max),
            });
        }
        letters
    }
}

fn likeliest(frame: &[f32]) -> usize {
    // Most frames are blank, and need no search.
    if frame[BLANK] > 0.5 {
        return BLANK;
    }
    frame.iter().enumerate().fold(BLANK, |best, (class, &own)| if own > frame[best] { class } else { best })
}

/// The network takes shades from -1 to 1. This stretches the contrast of faint print, and of print in a shadow.
fn channels_for(strip: &Picture) -> [(f32, f32); 3] {
    /// Stretching further would make print of the paper's grain.
    const LEAST_RANGE: f32 = 80.0;
    let (dark, light) = (f32::from(strip.quantile(0.01)), f32::from(strip.quantile(0.95)));
    let half = (light - dark).max(LEAST_RANGE) / 2.0;
    [(light - half, half); 3]
}

/// Without the full-width forms of ASCII, which the network also gives for Latin print.
fn plain(class: &str) -> String {
    let narrow = |character: char| match character {
        '！'..='～' => char::from_u32(u32::from(character) - u32::from('！') + u32::from('!')).unwrap_or(character),
        _ => character,
    };
    class.chars().map(narrow).collect()
}

fn alphabet_in(settings: &Path) -> Result<Vec<String>, Error> {
    let text = std::fs::read_to_string(settings).map_err(|error| Error::new(settings, error))?;
    let documents = YamlLoader::load_from_str(&text).map_err(|error| Error::new(settings, error))?;
    let listed = documents.first().and_then(|root| root["PostProcess"]["character_dict"].as_vec());
    let character = |entry: &Yaml| match entry {
        Yaml::Integer(digit) => digit.to_string(),
        _ => entry.as_str().unwrap_or_default().to_owned(),
    };
    let listed = listed.ok_or_else(|| Error::new(settings, "it has no `character_dict` under `PostProcess`"))?;
    Ok(listed.iter().map(character).collect())
}
