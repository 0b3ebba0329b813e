//! Attention over the paged cache, spread over the pool.

use super::cache::{PagedCache, Pages};
use super::kernels::InstructionSet;
use super::kernels::attention::{Attend, Head, PAGE, QUERIES, Query, Store, head_values, score_values};
use super::memory::{Buffer, Shared};
use super::pool::Pool;
use crate::local::decoder::{Cache, Config, HeadNorms, STEP_TOKENS, Segment, Step};

/// Queries of one segment that attend together: the first, counted through its tokens' heads, and how many.
struct Group {
    segment: usize,
    first: usize,
    count: usize,
}

pub struct Attention {
    instructions: InstructionSet,
    config: Config,
    pub pages: Pages,
    /// For each kind of layer, those of each token of the step.
    angles: Vec<Vec<f32>>,
    groups: Vec<Group>,
    /// An equal share for each thread.
    scores: Buffer<f32>,
}

impl Attention {
    pub fn new(instructions: InstructionSet, config: &Config) -> std::io::Result<Self> {
        let angles = vec![vec![0.0; STEP_TOKENS * config.positions.rotary_size]; config.positions.kinds.len()];
        let pages = Pages::new(config.layers * config.cache_heads * head_values(config.head_size));
        let scores = Buffer::new(0)?;
        Ok(Self { instructions, config: config.clone(), pages, angles, groups: Vec::new(), scores })
    }

    pub fn bytes_per_token(&self) -> usize {
        self.pages.values * size_of::<u16>() / PAGE
    }

    /// Does what all layers of a step have in common.
    pub fn begin(&mut self, step: &mut Step<PagedCache>, threads: usize) -> std::io::Result<()> {
        for segment in &mut step.segments {
            segment.cache.grow(segment.tokens, &self.pages)?;
            for (kind, angles) in self.config.positions.kinds.iter().zip(&mut self.angles) {
                let angles = angles.chunks_exact_mut(self.config.positions.rotary_size).skip(segment.row);
                for (angles, position) in angles.take(segment.tokens).zip(segment.position..) {
                    kind.angles(position, angles);
                }
            }
            let scores = threads * score_values(segment.cache.length().next_power_of_two());
            if self.scores.length() < scores {
                self.scores = Buffer::new(scores)?;
            }
        }
        Ok(())
    }

    pub fn run(&mut self, pool: &mut Pool, layer: &Layer, output: &mut [f32]) {
        let Self { instructions, config, angles, groups, scores, .. } = self;
        let (segments, size, sharing) = (layer.segments, config.head_size, config.heads / config.cache_heads);
        let width = config.query_width() + 2 * config.cache_width();
        let (kind, rotary_size) = (config.positions.kind_of(layer.index), config.positions.rotary_size);
        let head = |row: usize, index: usize, norm| Head {
            values: &layer.projected[row * width + index * size..][..size],
            norm,
            angles: &angles[kind][row * rotary_size..][..rotary_size],
            interleaved: config.architecture.interleaved,
        };
        let place = |cache_head: usize| (layer.index * config.cache_heads + cache_head) * head_values(size);

        pool.run(config.cache_heads * segments.len(), &|task, _| {
            let (cache_head, segment) = (task / segments.len(), &segments[task % segments.len()]);
            for (row, position) in (segment.row..).zip(segment.position..).take(segment.tokens) {
                let norm = layer.norms.map(|norms| (&norms.key[..], config.epsilon));
                let store = Store {
                    key: head(row, config.heads + cache_head, norm),
                    value: head(row, config.heads + config.cache_heads + cache_head, None).values,
                    page: segment.cache.page(position / PAGE).pointer(place(cache_head)),
                    slot: position % PAGE,
                };
                // SAFETY: `grow` left the page to this segment alone, and this head of it is the task's.
                unsafe { instructions.run(store) };
            }
        });

        groups.clear();
        for (index, segment) in segments.iter().enumerate() {
            let skipped = if layer.outputs_only { segment.tokens - segment.outputs } else { 0 };
            let end = segment.tokens * sharing;
            let group = |first| Group { segment: index, first, count: QUERIES.min(end - first) };
            groups.extend((skipped * sharing..end).step_by(QUERIES).map(group));
        }
        let share = scores.length() / pool.threads();
        let (scores, output) = (scores.share(), Shared::new(output));
        // Head by head, so that a prefix that sequences share is read from memory once.
        pool.run(config.cache_heads * groups.len(), &|task, thread| {
            let (cache_head, group) = (task / groups.len(), &groups[task % groups.len()]);
            let segment = &segments[group.segment];
            let query = |index: usize| {
                let token = (group.first + index) / sharing;
                let query_head = cache_head * sharing + (group.first + index) % sharing;
                let row = match layer.outputs_only {
                    true => segment.output_row + token + segment.outputs - segment.tokens,
                    false => segment.row + token,
                };
                let norm = layer.norms.map(|norms| (&norms.query[..], config.epsilon));
                Query {
                    head: head(segment.row + token, query_head, norm),
                    visible: config.positions.kinds[kind].visible(segment.position + token),
                    out: output.pointer(row * config.query_width() + query_head * size, size),
                }
            };
            let page = |index: usize| segment.cache.page(index).pointer(place(cache_head)).cast_const();
            // SAFETY: each thread has its own scores, and each query its own part of the output.
            unsafe {
                let scores = scores.part(thread * share, share);
                instructions.run(Attend {
                    size,
                    count: group.count,
                    divisor: config.score_divisor,
                    query,
                    page,
                    scores,
                });
            }
        });
    }
}

/// One layer's input to attention.
pub struct Layer<'a> {
    pub index: usize,
    /// Each token's queries, keys and values.
    pub projected: &'a [f32],
    pub norms: Option<&'a HeadNorms<Vec<f32>>>,
    pub segments: &'a [Segment<PagedCache>],
    pub outputs_only: bool,
}
