//! The decoder's operations in candle's own, for GPUs and for the CPUs and formats that have no kernels here.

use candle_core::quantized::QMatMul;
use candle_core::quantized::gguf_file::TensorInfo;
use candle_core::{D, DType, Device, Module, Result, Tensor};
use candle_nn::ops::{rms_norm, softmax_last_dim};
use candle_nn::rotary_emb::{rope, rope_i};
use rightshape_mask::Mask;

use super::architecture::Activation;
use super::decoder::{
    Backend, Cache, Config, Experts, HeadNorms, LayerKind, Loaded, ModelFile, Projection, Segment, Step, cannot_run,
};

/// A run of the cache grows by being copied, so only up to this many positions.
const RUN_POSITIONS: usize = 256;

/// For each layer, runs of positions. A run is never changed in place, so clones share them.
#[derive(Clone, Default)]
pub struct RunCache {
    layers: Vec<Vec<Run>>,
    length: usize,
}

/// Keys and values, each by head, position and dimension.
#[derive(Clone)]
struct Run {
    start: usize,
    length: usize,
    keys: Tensor,
    values: Tensor,
}

impl Cache for RunCache {
    fn length(&self) -> usize {
        self.length
    }

    fn truncate(&mut self, length: usize) {
        self.length = self.length.min(length);
        for runs in &mut self.layers {
            runs.retain(|run| run.start < length);
            if let Some(last) = runs.last_mut() {
                last.length = last.length.min(length - last.start);
            }
        }
    }
}

impl Run {
    fn tensors(&self) -> Result<(Tensor, Tensor)> {
        Ok((self.keys.narrow(1, 0, self.length)?.contiguous()?, self.values.narrow(1, 0, self.length)?.contiguous()?))
    }
}

#[derive(Clone)]
pub struct Linear {
    weights: QMatMul,
    bias: Option<Tensor>,
}

impl Module for Linear {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        let product = self.weights.forward(input)?;
        self.bias.as_ref().map_or(Ok(product.clone()), |bias| product.broadcast_add(bias))
    }
}

pub struct Portable {
    device: Device,
    config: Config,
    /// For each byte of a mask, what to add to its eight logits.
    mask_bits: Tensor,
    /// For each kind of layer.
    placements: Vec<Placement>,
}

/// What one kind of layer needs to know of a step's positions.
struct Placement {
    cosines: Tensor,
    sines: Tensor,
    /// For each segment, what to add to its scores to hide positions, if any are hidden.
    hidden_positions: Vec<Option<Tensor>>,
}

impl Portable {
    pub fn new(config: &Config, device: Device) -> Loaded<Self> {
        let bits = (0..256).flat_map(|byte| (0..8).map(move |bit| penalty((byte >> bit) & 1 == 1))).collect();
        let mask_bits = Tensor::from_vec(bits, (256, 8), &device).map_err(cannot_run)?;
        Ok(Self { device, config: config.clone(), mask_bits, placements: Vec::new() })
    }

    fn place(&self, kind: &LayerKind, step: &Step<RunCache>) -> Result<Placement> {
        let size = self.config.positions.rotary_size;
        let mut angles = vec![0.0; step.tokens.len() * size];
        let positions = step.segments.iter().flat_map(|segment| segment.position..segment.position + segment.tokens);
        positions.zip(angles.chunks_exact_mut(size)).for_each(|(position, angles)| kind.angles(position, angles));
        let angles = Tensor::from_vec(angles, (step.tokens.len(), size), &self.device)?;
        let hidden_positions = step.segments.iter().map(|segment| self.hide_positions(kind, segment));
        Ok(Placement {
            cosines: angles.narrow(1, 0, size / 2)?.force_contiguous()?,
            sines: angles.narrow(1, size / 2, size / 2)?.force_contiguous()?,
            hidden_positions: hidden_positions.collect::<Result<_>>()?,
        })
    }

    fn hide_positions(&self, kind: &LayerKind, segment: &Segment<RunCache>) -> Result<Option<Tensor>> {
        let end = segment.position + segment.tokens;
        if segment.tokens == 1 && kind.visible(segment.position).start == 0 {
            return Ok(None);
        }
        let penalties = (segment.position..end).flat_map(|position| {
            let visible = kind.visible(position);
            (0..end).map(move |other| penalty(visible.contains(&other)))
        });
        Tensor::from_vec(penalties.collect(), (segment.tokens, end), &self.device).map(Some)
    }

    /// Some of the projected heads, by head, token and dimension.
    fn heads(&self, projected: &Tensor, first: usize, count: usize) -> Result<Tensor> {
        let heads = projected.reshape((projected.dim(0)?, (), self.config.head_size))?;
        heads.narrow(1, first, count)?.transpose(0, 1)?.contiguous()
    }

    fn rotate(&self, placement: &Placement, heads: Tensor, norm: Option<&Tensor>) -> Result<Tensor> {
        let heads = norm.map_or(Ok(heads.clone()), |norm| rms_norm(&heads, norm, self.config.epsilon))?;
        let (size, rotary_size) = (self.config.head_size, self.config.positions.rotary_size);
        let rotate = if self.config.architecture.interleaved { rope_i } else { rope };
        let leading = heads.narrow(2, 0, rotary_size)?.contiguous()?.unsqueeze(0)?;
        let rotated = rotate(&leading, &placement.cosines, &placement.sines)?.squeeze(0)?;
        if rotary_size == size {
            return Ok(rotated);
        }
        Tensor::cat(&[rotated, heads.narrow(2, rotary_size, size - rotary_size)?], 2)?.contiguous()
    }

    fn products(&self, hidden: &Tensor, norm: &Tensor, matrices: &[Linear]) -> Result<Tensor> {
        let input = rms_norm(hidden, norm, self.config.epsilon)?;
        Tensor::cat(&matrices.iter().map(|matrix| matrix.forward(&input)).collect::<Result<Vec<_>>>()?, 1)
    }

    fn gate(&self, gate: &Tensor, up: &Tensor) -> Result<Tensor> {
        match self.config.architecture.activation {
            Activation::Silu => gate.silu()? * up,
            Activation::Gelu => gate.gelu()? * up,
        }
    }

    /// Attends with the last `queries` of a sequence, and returns a row for each.
    fn attend_to(&self, runs: &[Run], queries: &Tensor, hidden: Option<&Tensor>) -> Result<Tensor> {
        let (heads, tokens, size) = queries.dims3()?;
        let queries = queries.contiguous()?.reshape((self.config.cache_heads, (), size))?;
        let tensors = runs.iter().map(Run::tensors).collect::<Result<Vec<_>>>()?;
        let scores = tensors.iter().map(|(keys, _)| queries.matmul(&keys.t()?)).collect::<Result<Vec<_>>>()?;
        let mut scores = Tensor::cat(&scores, 2)?.reshape((heads, tokens, ()))?;
        if let Some(hidden) = hidden {
            scores = scores.broadcast_add(&hidden.narrow(0, hidden.dim(0)? - tokens, tokens)?)?;
        }
        let weights = softmax_last_dim(&scores)?.reshape((self.config.cache_heads, queries.dim(1)?, ()))?;
        let mut sum = queries.zeros_like()?;
        for (run, (_, values)) in runs.iter().zip(&tensors) {
            sum = (sum + weights.narrow(2, run.start, run.length)?.contiguous()?.matmul(values)?)?;
        }
        sum.reshape((heads, tokens, size))?.transpose(0, 1)?.reshape((tokens, heads * size))
    }
}

fn penalty(allowed: bool) -> f32 {
    if allowed { 0.0 } else { f32::NEG_INFINITY }
}

impl Backend for Portable {
    type Matrix = Linear;
    type Vector = Tensor;
    type Cache = RunCache;

    fn name(&self) -> &'static str {
        match self.device {
            Device::Cpu => "candle",
            Device::Cuda(_) => "CUDA",
            Device::Metal(_) => "Metal",
        }
    }

    fn cache_bytes_per_token(&self) -> usize {
        self.config.layers * 2 * self.config.cache_width() * size_of::<f32>()
    }

    fn matrix(&mut self, file: &ModelFile, info: &TensorInfo, bias: Option<Vec<f32>>) -> Loaded<Linear> {
        let weights = QMatMul::from_qtensor(file.tensor(info, &self.device)?).map_err(cannot_run)?;
        Ok(Linear { weights, bias: bias.map(|bias| self.vector(bias)).transpose()? })
    }

    fn vector(&self, values: Vec<f32>) -> Loaded<Tensor> {
        Tensor::new(values, &self.device).map_err(cannot_run)
    }

    fn embed(&mut self, embedding: &Linear, step: &mut Step<RunCache>) -> Result<Tensor> {
        self.placements =
            self.config.positions.kinds.iter().map(|kind| self.place(kind, step)).collect::<Result<_>>()?;
        for segment in &mut step.segments {
            segment.cache.layers.resize(self.config.layers, Vec::new());
            segment.cache.length += segment.tokens;
        }
        let rows = embedding.weights.embedding(&Tensor::new(&step.tokens[..], &self.device)?)?;
        rows.to_dtype(DType::F32)? * f64::from(self.config.embedding_factor)
    }

    fn project(&mut self, _: Projection, hidden: &Tensor, norm: &Tensor, matrices: &[Linear]) -> Result<Tensor> {
        self.products(hidden, norm, matrices)
    }

    fn attend(
        &mut self,
        layer: usize,
        projected: &Tensor,
        norms: Option<&HeadNorms<Tensor>>,
        step: &mut Step<RunCache>,
        outputs_only: bool,
    ) -> Result<Tensor> {
        let Config { heads, cache_heads, score_divisor, .. } = self.config;
        let placement = &self.placements[self.config.positions.kind_of(layer)];
        let queries = self.rotate(placement, self.heads(projected, 0, heads)?, norms.map(|norms| &norms.query))?;
        let queries = (queries / f64::from(score_divisor))?;
        let keys = self.rotate(placement, self.heads(projected, heads, cache_heads)?, norms.map(|norms| &norms.key))?;
        let values = self.heads(projected, heads + cache_heads, cache_heads)?;

        let mut attended = Vec::new();
        for (segment, hidden) in step.segments.iter_mut().zip(&placement.hidden_positions) {
            let own = |tensor: &Tensor| tensor.narrow(1, segment.row, segment.tokens)?.force_contiguous();
            let mut run =
                Run { start: segment.position, length: segment.tokens, keys: own(&keys)?, values: own(&values)? };
            let runs = &mut segment.cache.layers[layer];
            if let Some(last) = runs.pop_if(|last| last.length + run.length <= RUN_POSITIONS) {
                let (keys, values) = last.tensors()?;
                let (keys, values) = (Tensor::cat(&[keys, run.keys], 1)?, Tensor::cat(&[values, run.values], 1)?);
                run = Run { start: last.start, length: last.length + run.length, keys, values };
            }
            runs.push(run);
            let count = if outputs_only { segment.outputs } else { segment.tokens };
            if count > 0 {
                let queries = queries.narrow(1, segment.row + segment.tokens - count, count)?;
                attended.push(self.attend_to(runs, &queries, hidden.as_ref())?);
            }
        }
        if attended.is_empty() { projected.narrow(0, 0, 0) } else { Tensor::cat(&attended, 0) }
    }

    fn keep_outputs(&mut self, hidden: Tensor, step: &Step<RunCache>) -> Result<Tensor> {
        let ends = step.segments.iter().map(|segment| (segment.row + segment.tokens, segment.outputs));
        let rows = ends.flat_map(|(end, outputs)| (end - outputs) as u32..end as u32);
        hidden.index_select(&Tensor::from_iter(rows, &self.device)?, 0)
    }

    fn add_product(
        &mut self,
        hidden: Tensor,
        input: &Tensor,
        matrix: &Linear,
        post_norm: Option<&Tensor>,
    ) -> Result<Tensor> {
        let product = matrix.forward(&input.contiguous()?)?;
        match post_norm {
            Some(norm) => hidden + rms_norm(&product, norm, self.config.epsilon)?,
            None => hidden + product,
        }
    }

    fn add_feed_forward(
        &mut self,
        hidden: Tensor,
        norm: &Tensor,
        gate_up: &[Linear],
        down: &Linear,
        post_norm: Option<&Tensor>,
    ) -> Result<Tensor> {
        let halves = self.products(&hidden, norm, gate_up)?.chunk(2, 1)?;
        self.add_product(hidden, &self.gate(&halves[0], &halves[1])?, down, post_norm)
    }

    fn add_experts(&mut self, mut hidden: Tensor, norm: &Tensor, experts: &Experts<Linear>) -> Result<Tensor> {
        let Some(routing) = self.config.routing else { candle_core::bail!("the model has no experts") };
        let (input, mut routes) = (rms_norm(&hidden, norm, self.config.epsilon)?, Vec::new());
        routing.route(&experts.router.forward(&input)?.flatten_all()?.to_vec1()?, &mut routes);
        for (expert, route) in experts.experts.iter().zip(routes).filter(|(_, route)| !route.rows.is_empty()) {
            let rows = Tensor::new(route.rows, &self.device)?;
            let (input, [gate, up]) = (input.index_select(&rows, 0)?, &expert.gate_up);
            let output = expert.down.forward(&self.gate(&gate.forward(&input)?, &up.forward(&input)?)?)?;
            let weights = Tensor::new(route.weights, &self.device)?.unsqueeze(1)?;
            hidden = hidden.index_add(&rows, &output.broadcast_mul(&weights)?, 0)?;
        }
        Ok(hidden)
    }

    fn best(&mut self, logits: &Tensor, row: usize) -> Result<(u32, f32)> {
        let logits = logits.get(row)?;
        let token: u32 = logits.argmax(D::Minus1)?.to_scalar()?;
        Ok((token, logits.narrow(0, token as usize, 1)?.force_contiguous()?.squeeze(0)?.to_scalar()?))
    }

    fn log_sum_exp(&mut self, logits: &Tensor, row: usize, largest: f32) -> Result<f32> {
        Ok(largest + (logits.get(row)? - f64::from(largest))?.exp()?.sum_all()?.to_scalar::<f32>()?.ln())
    }

    fn apply_mask(&mut self, logits: &Tensor, row: usize, mask: &Mask) -> Result<()> {
        // Only the mask's bits travel to the device.
        let vocabulary = self.config.vocabulary;
        let mut bytes: Vec<u8> = mask.words().iter().flat_map(|word| word.to_le_bytes()).collect();
        bytes.resize(vocabulary.div_ceil(8), 0);
        // candle reads the largest value of an index type as "no row", so bytes cannot be the indices themselves.
        let indices = Tensor::new(bytes, &self.device)?.to_dtype(DType::U32)?;
        let penalties = self.mask_bits.index_select(&indices, 0)?.reshape((1, ()))?.narrow(1, 0, vocabulary)?;
        logits.slice_set(&(logits.narrow(0, row, 1)? + penalties)?, 0, row)
    }
}
