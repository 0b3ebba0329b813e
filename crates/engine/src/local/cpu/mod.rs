//! The decoder's operations on x86-64 and 64-bit Arm, as candle custom operations that work in place on tensors made once.

#![allow(unsafe_code)]

mod attention;
mod cache;
mod experts;
mod inputs;
mod kernels;
mod memory;
mod pool;
mod product;
mod weights;

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;

use candle_core::quantized::gguf_file::TensorInfo;
use candle_core::{CpuStorage, DType, Device, InplaceOp1, InplaceOp2, Layout, Result, Tensor};
use rightshape_mask::Mask;

use self::attention::{Attention, Layer};
use self::cache::PagedCache;
use self::experts::Mixture;
use self::kernels::activations::{AddNorm, Before};
use self::kernels::attention::{LARGEST_HEAD, PAGE};
use self::kernels::logits::{Best, LogSumExp};
use self::kernels::{InstructionSet, STRIP};
use self::memory::Shared;
use self::pool::Pool;
use self::product::{Gating, Multiplier, Output};
use self::weights::Matrix;
use super::decoder::{
    Backend, Config, Experts, HeadNorms, Loaded, ModelFile, Projection, STEP_OUTPUTS, STEP_TOKENS, Step, cannot_run,
};

pub struct Cpu {
    instructions: InstructionSet,
    config: Config,
    pool: Pool,
    multiplier: Multiplier,
    attention: Attention,
    mixture: Option<Mixture>,
    /// The matrices that the decoder has not taken yet.
    matrices: HashMap<u64, Matrix>,
    /// How many rows of the tensors below are in use.
    tokens: usize,
    hidden: Tensor,
    heads: Tensor,
    attended: Tensor,
    /// A product that is to be normalised before it is added to the hidden state.
    branch: Tensor,
    logits: Tensor,
}

impl Cpu {
    /// `None` if there are no kernels for this CPU or this model.
    pub fn new(file: &ModelFile, config: &Config, threads: usize) -> Loaded<Option<Self>> {
        let fits = [config.width, config.feed_forward, config.head_size].iter().all(|size| size.is_multiple_of(16))
            && config.head_size <= LARGEST_HEAD
            && file.content.tensor_infos.values().all(|info| weights::format(info.ggml_dtype).is_some());
        let Some(instructions) = InstructionSet::available().last().filter(|_| fits) else {
            return Ok(None);
        };
        // The sizes below must be those of real tensors before anything is allocated by them.
        file.info("blk.0.attn_output.weight", &[config.width, config.query_width()])?;
        match config.routing {
            Some(routing) => {
                file.info("blk.0.ffn_down_exps.weight", &[routing.experts, config.width, config.feed_forward])?
            }
            None => file.info("blk.0.ffn_down.weight", &[config.width, config.feed_forward])?,
        };
        let mut pool = Pool::new(threads).map_err(cannot_run)?;
        let tensor = |rows, width| Tensor::zeros((rows, width), DType::F32, &Device::Cpu).map_err(cannot_run);
        let widest = config.width.max(config.feed_forward).max(config.query_width());
        Ok(Some(Self {
            instructions,
            config: config.clone(),
            matrices: weights::read(file, instructions, &mut pool)?,
            pool,
            multiplier: Multiplier::new(instructions, threads, widest).map_err(cannot_run)?,
            attention: Attention::new(instructions, config).map_err(cannot_run)?,
            mixture: config.routing.map(|routing| Mixture::new(routing, config)),
            tokens: 0,
            hidden: tensor(STEP_TOKENS, config.width)?,
            heads: tensor(STEP_TOKENS, config.query_width() + 2 * config.cache_width())?,
            attended: tensor(STEP_TOKENS, config.query_width())?,
            branch: tensor(STEP_TOKENS, config.width)?,
            logits: tensor(STEP_OUTPUTS, config.vocabulary.next_multiple_of(STRIP))?,
        }))
    }

    /// Adds the product of `matrix` and the input that was prepared for it.
    fn add_prepared(&mut self, hidden: Tensor, matrix: &Matrix, post_norm: Option<&Vec<f32>>) -> Result<Tensor> {
        let (width, epsilon, instructions) = (self.config.width, self.config.epsilon, self.instructions);
        let mut multiply = |output: Output| {
            self.multiplier.multiply(&mut self.pool, std::slice::from_ref(matrix), self.tokens, output)
        };
        let Some(weights) = post_norm else {
            update("add-product", &hidden, |hidden| multiply(Output::adding_to(hidden, width)))?;
            return Ok(hidden);
        };
        update("product", &self.branch, |branch| multiply(Output::overwriting(branch, width)))?;
        compute("add-norm", &self.branch, &hidden, |branch, hidden| {
            let hidden = Shared::new(hidden);
            self.pool.run(self.tokens, &|token, _| {
                let row = &branch[token * width..][..width];
                // SAFETY: each task has its own row, as long as the weights.
                unsafe { instructions.run(AddNorm { row, weights, epsilon, sums: hidden.part(token * width, width) }) };
            });
        })
    }

    /// Calls `visit` with a row of logits, padded as the kernels need it.
    fn with_row<T: Default>(&self, logits: &Tensor, row: usize, visit: impl Fn(&mut [f32]) -> T) -> Result<T> {
        let (stride, mut result) = (logits.dim(1)?, T::default());
        update("logits", logits, |logits| {
            let logits = &mut logits[row * stride..][..stride];
            logits[self.config.vocabulary..].fill(f32::NEG_INFINITY);
            result = visit(logits);
        })?;
        Ok(result)
    }
}

impl Backend for Cpu {
    type Matrix = Matrix;
    type Vector = Vec<f32>;
    type Cache = PagedCache;

    fn name(&self) -> &'static str {
        self.instructions.name()
    }

    fn cache_bytes_per_token(&self) -> usize {
        self.attention.bytes_per_token()
    }

    fn saved_form(&self) -> Option<(u32, usize)> {
        Some((kernels::REVISION, PAGE))
    }

    fn pages<'a>(&self, cache: &'a PagedCache, tokens: usize) -> Vec<&'a [u8]> {
        (0..tokens / PAGE).map(|index| cache.page(index).bytes()).collect()
    }

    fn restore(&self, tokens: usize, fill: &mut dyn FnMut(&mut [u8]) -> io::Result<()>) -> io::Result<PagedCache> {
        PagedCache::restore(tokens / PAGE, &self.attention.pages, fill)
    }

    fn matrix(&mut self, file: &ModelFile, info: &TensorInfo, bias: Option<Vec<f32>>) -> Loaded<Matrix> {
        let matrix =
            self.matrices.remove(&info.offset).filter(|matrix| info.shape.dims() == [matrix.rows, matrix.columns]);
        let mut matrix = matrix.ok_or_else(|| file.damaged("two tensors lie at the same offset"))?;
        matrix.bias = bias;
        Ok(matrix)
    }

    fn vector(&self, values: Vec<f32>) -> Loaded<Vec<f32>> {
        Ok(values)
    }

    fn embed(&mut self, embedding: &Matrix, step: &mut Step<PagedCache>) -> Result<Tensor> {
        self.tokens = step.tokens.len();
        self.attention.begin(step, self.pool.threads())?;
        update("embed", &self.hidden, |hidden| {
            for (&token, row) in step.tokens.iter().zip(hidden.chunks_exact_mut(self.config.width)) {
                embedding.read_row(self.instructions, token as usize, row);
                row.iter_mut().for_each(|value| *value *= self.config.embedding_factor);
            }
        })?;
        Ok(self.hidden.clone())
    }

    fn project(
        &mut self,
        projection: Projection,
        hidden: &Tensor,
        norm: &Vec<f32>,
        matrices: &[Matrix],
    ) -> Result<Tensor> {
        let output = match projection {
            Projection::Attention => &self.heads,
            Projection::Logits => &self.logits,
        };
        let before = Before::Norm(norm, self.config.epsilon);
        let stride = output.dim(1)?;
        compute("project", hidden, output, |input, output| {
            self.multiplier.prepare(&mut self.pool, matrices, before, self.tokens, input);
            self.multiplier.multiply(&mut self.pool, matrices, self.tokens, Output::overwriting(output, stride));
        })
    }

    fn attend(
        &mut self,
        index: usize,
        projected: &Tensor,
        norms: Option<&HeadNorms<Vec<f32>>>,
        step: &mut Step<PagedCache>,
        outputs_only: bool,
    ) -> Result<Tensor> {
        compute("attend", projected, &self.attended, |projected, output| {
            let layer = Layer { index, projected, norms, segments: &step.segments, outputs_only };
            self.attention.run(&mut self.pool, &layer, output);
        })
    }

    fn keep_outputs(&mut self, hidden: Tensor, step: &Step<PagedCache>) -> Result<Tensor> {
        self.tokens = step.outputs();
        let width = self.config.width;
        update("keep-outputs", &hidden, |hidden| {
            for segment in &step.segments {
                let end = segment.row + segment.tokens;
                hidden.copy_within((end - segment.outputs) * width..end * width, segment.output_row * width);
            }
        })?;
        Ok(hidden)
    }

    fn add_product(
        &mut self,
        hidden: Tensor,
        input: &Tensor,
        matrix: &Matrix,
        post_norm: Option<&Vec<f32>>,
    ) -> Result<Tensor> {
        update("prepare", input, |input| {
            self.multiplier.prepare(&mut self.pool, std::slice::from_ref(matrix), Before::Nothing, self.tokens, input);
        })?;
        self.add_prepared(hidden, matrix, post_norm)
    }

    fn add_feed_forward(
        &mut self,
        hidden: Tensor,
        norm: &Vec<f32>,
        gate_up: &[Matrix],
        down: &Matrix,
        post_norm: Option<&Vec<f32>>,
    ) -> Result<Tensor> {
        let (norm, activation) = (Before::Norm(norm, self.config.epsilon), self.config.architecture.activation);
        let gating = Gating { matrices: gate_up, norm, activation, tokens: self.tokens };
        update("gate", &hidden, |hidden| self.multiplier.gate(&mut self.pool, &gating, hidden, down))?;
        self.add_prepared(hidden, down, post_norm)
    }

    fn add_experts(&mut self, hidden: Tensor, norm: &Vec<f32>, experts: &Experts<Matrix>) -> Result<Tensor> {
        let Some(mixture) = &mut self.mixture else { candle_core::bail!("the model has no experts") };
        update("add-experts", &hidden, |hidden| {
            let rows = &mut hidden[..self.tokens * self.config.width];
            mixture.run(&mut self.pool, &mut self.multiplier, norm, experts, rows);
        })?;
        Ok(hidden)
    }

    fn best(&mut self, logits: &Tensor, row: usize) -> Result<(u32, f32)> {
        self.with_row(logits, row, |logits| {
            // SAFETY: the row is padded.
            let token = unsafe { self.instructions.run(Best(logits)) };
            (token as u32, logits[token])
        })
    }

    fn log_sum_exp(&mut self, logits: &Tensor, row: usize, largest: f32) -> Result<f32> {
        // SAFETY: the row is padded.
        self.with_row(logits, row, |logits| unsafe { self.instructions.run(LogSumExp { logits, largest }) })
    }

    fn apply_mask(&mut self, logits: &Tensor, row: usize, mask: &Mask) -> Result<()> {
        self.with_row(logits, row, |logits| mask.apply(logits))
    }
}

/// A kernel as a candle custom operation, over tensors that are contiguous and `f32`.
struct Operation<F> {
    name: &'static str,
    kernel: RefCell<F>,
}

fn update(name: &'static str, tensor: &Tensor, kernel: impl FnMut(&mut [f32])) -> Result<()> {
    tensor.inplace_op1(&Operation { name, kernel: RefCell::new(kernel) })
}

fn compute(
    name: &'static str,
    input: &Tensor,
    output: &Tensor,
    kernel: impl FnMut(&[f32], &mut [f32]),
) -> Result<Tensor> {
    output.inplace_op2(input, &Operation { name, kernel: RefCell::new(kernel) })?;
    Ok(output.clone())
}

impl<F: FnMut(&mut [f32])> InplaceOp1 for Operation<F> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn cpu_fwd(&self, tensor: &mut CpuStorage, _: &Layout) -> Result<()> {
        self.kernel.borrow_mut()(floats(tensor)?);
        Ok(())
    }
}

impl<F: FnMut(&[f32], &mut [f32])> InplaceOp2 for Operation<F> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn cpu_fwd(&self, output: &mut CpuStorage, _: &Layout, input: &CpuStorage, _: &Layout) -> Result<()> {
        self.kernel.borrow_mut()(input.as_slice()?, floats(output)?);
        Ok(())
    }
}

fn floats(storage: &mut CpuStorage) -> Result<&mut [f32]> {
    match storage {
        CpuStorage::F32(values) => Ok(values),
        _ => candle_core::bail!("the kernels work on f32"),
    }
}
