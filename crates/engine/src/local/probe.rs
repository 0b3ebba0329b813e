//! The bare decoder, for tests and benchmarks.

use std::path::Path;

use super::decoder::{Backend, Cache, Config, Decoder, ModelFile, STEP_OUTPUTS, STEP_TOKENS, Step};
use super::{Device, Kernels, LoadError, LocalOptions};

/// One sequence in a decoder. Its methods panic if the decoder fails.
pub struct Probe(Box<dyn Drive>);

impl Probe {
    /// Loads a model onto the CPU.
    pub fn open(gguf: &Path, kernels: Kernels) -> Result<Self, LoadError> {
        Self::with_options(gguf, &LocalOptions { kernels, device: Device::Cpu, ..LocalOptions::default() })
    }

    /// Loads a model as `options` say.
    pub fn with_options(gguf: &Path, options: &LocalOptions) -> Result<Self, LoadError> {
        let file = ModelFile::open(gguf)?;
        super::with_decoder(&file, Config::read(&file, None)?, options, Open)
    }

    /// Loads a model onto the CPU, with a limit on its context.
    pub fn with_context(gguf: &Path, kernels: Kernels, context: usize) -> Result<Self, LoadError> {
        let (file, options) =
            (ModelFile::open(gguf)?, LocalOptions { kernels, device: Device::Cpu, ..LocalOptions::default() });
        super::with_decoder(&file, Config::read(&file, Some(context))?, &options, Open)
    }

    /// The name of the device or instruction set.
    pub fn kernels(&self) -> &'static str {
        self.0.kernels()
    }

    /// Appends tokens, and returns the logits of each.
    pub fn feed(&mut self, tokens: &[u32]) -> Vec<Vec<f32>> {
        let step = |tokens: &[u32]| self.0.step(tokens, tokens.len()).expect("the decoder runs");
        tokens.chunks(STEP_OUTPUTS).flat_map(step).collect()
    }

    /// Appends tokens as a prompt is read, and returns the logits of the last.
    pub fn read(&mut self, tokens: &[u32]) -> Vec<f32> {
        let last = tokens.len().div_ceil(STEP_TOKENS) - 1;
        let step = |(tokens, index)| self.0.step(tokens, usize::from(index == last)).expect("the decoder runs");
        tokens.chunks(STEP_TOKENS).zip(0..).flat_map(step).last().expect("there is a token")
    }

    /// Forgets the tokens past `length`.
    pub fn truncate(&mut self, length: usize) {
        self.0.truncate(length);
    }
}

struct Open;

impl super::UseDecoder for Open {
    type Output = Probe;

    fn with<B: Backend>(self, decoder: Decoder<B>) -> Result<Probe, LoadError> {
        Ok(Probe(Box::new((decoder, B::Cache::default()))))
    }
}

trait Drive {
    fn kernels(&self) -> &'static str;
    fn step(&mut self, tokens: &[u32], outputs: usize) -> candle_core::Result<Vec<Vec<f32>>>;
    fn truncate(&mut self, length: usize);
}

impl<B: Backend> Drive for (Decoder<B>, B::Cache) {
    fn kernels(&self) -> &'static str {
        self.0.backend.name()
    }

    fn step(&mut self, tokens: &[u32], outputs: usize) -> candle_core::Result<Vec<Vec<f32>>> {
        let ((decoder, cache), mut step) = (self, Step::new());
        step.push(std::mem::take(cache), tokens.iter().copied(), outputs);
        let logits = decoder.forward(&mut step)?;
        step.drain().for_each(|segment| *cache = segment.cache);
        let Some(logits) = logits else { return Ok(Vec::new()) };
        (0..outputs).map(|row| decoder.row(&logits, row)?.to_vec1()).collect()
    }

    fn truncate(&mut self, length: usize) {
        self.1.truncate(length);
    }
}
