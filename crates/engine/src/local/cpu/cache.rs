//! The cache of keys and values: pages of 32 positions, each with all layers.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use super::kernels::attention::PAGE;
use super::memory::Buffer;
use crate::local::decoder::Cache;

/// Clones share their pages, and a shared page is copied before it is written.
#[derive(Clone, Default)]
pub struct PagedCache {
    pages: Vec<Arc<Page>>,
    length: usize,
}

impl Cache for PagedCache {
    fn length(&self) -> usize {
        self.length
    }

    fn truncate(&mut self, length: usize) {
        self.length = self.length.min(length);
        self.pages.truncate(self.length.div_ceil(PAGE));
    }
}

impl PagedCache {
    /// A cache of `count` full pages, which `fill` writes in turn.
    pub fn restore(count: usize, pages: &Pages, fill: &mut dyn FnMut(&mut [u8]) -> io::Result<()>) -> io::Result<Self> {
        let mut cache = Self { pages: Vec::new(), length: count * PAGE };
        for _ in 0..count {
            let mut memory = Buffer::new(pages.values)?.with_huge_pages();
            fill(memory.bytes_mut())?;
            // It is never reused: a damaged file could leave a NaN, and hidden positions must hold finite numbers.
            cache.pages.push(Arc::new(Page { memory: Some(memory), home: None }));
        }
        Ok(cache)
    }

    /// The page of an index, or the last one for an index past it.
    pub fn page(&self, index: usize) -> &Buffer<u16> {
        self.pages[index.min(self.pages.len() - 1)].memory()
    }

    /// Makes room for more tokens, in pages that no other cache holds.
    pub fn grow(&mut self, tokens: usize, pages: &Pages) -> io::Result<()> {
        if let Some(partial) = self.pages.get_mut(self.length / PAGE).filter(|page| Arc::strong_count(page) > 1) {
            let copy = pages.take()?;
            // SAFETY: both pages have this size, and nothing else holds the copy.
            unsafe { copy.memory().pointer(0).copy_from_nonoverlapping(partial.memory().as_ptr(), pages.values) };
            *partial = copy;
        }
        while self.pages.len() * PAGE < self.length + tokens {
            self.pages.push(pages.take()?);
        }
        self.length += tokens;
        Ok(())
    }
}

/// The source of pages. It reuses them, since fresh memory is slow to touch.
pub struct Pages {
    /// How many F16 values a page holds.
    pub values: usize,
    free: Receiver<Buffer<u16>>,
    home: Sender<Buffer<u16>>,
}

impl Pages {
    pub fn new(values: usize) -> Self {
        let (home, free) = channel();
        Self { values, free, home }
    }

    fn take(&self) -> io::Result<Arc<Page>> {
        let memory = self.free.try_recv().or_else(|_| Buffer::new(self.values).map(Buffer::with_huge_pages))?;
        Ok(Arc::new(Page { memory: Some(memory), home: Some(self.home.clone()) }))
    }
}

struct Page {
    memory: Option<Buffer<u16>>,
    home: Option<Sender<Buffer<u16>>>,
}

impl Page {
    fn memory(&self) -> &Buffer<u16> {
        self.memory.as_ref().expect("a page has its memory until it is dropped")
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        if let (Some(memory), Some(home)) = (self.memory.take(), &self.home) {
            home.send(memory).ok();
        }
    }
}
