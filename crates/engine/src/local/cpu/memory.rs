//! Memory that the pool's threads write side by side.

use std::marker::PhantomData;

use memmap2::{MmapMut, MmapRaw};

/// Zeroed, page-aligned memory that costs nothing until it is touched. `T` must be valid for any bytes.
pub struct Buffer<T> {
    map: MmapRaw,
    elements: PhantomData<T>,
}

impl<T> Buffer<T> {
    pub fn new(length: usize) -> std::io::Result<Self> {
        Ok(Self { map: MmapMut::map_anon(length.max(1) * size_of::<T>())?.into(), elements: PhantomData })
    }

    /// For memory that is used in full: huge pages are quicker to fill and to stream through.
    pub fn with_huge_pages(self) -> Self {
        #[cfg(target_os = "linux")]
        let _ = self.map.advise(memmap2::Advice::HugePage);
        self
    }

    pub fn length(&self) -> usize {
        self.map.len() / size_of::<T>()
    }

    /// Writes through it need the same care as [`Shared::part`].
    pub fn pointer(&self, index: usize) -> *mut T {
        assert!(index < self.length());
        self.map.as_mut_ptr().cast::<T>().wrapping_add(index)
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the map is initialised, and nobody writes to it while the slice lives.
        unsafe { std::slice::from_raw_parts(self.map.as_ptr(), self.map.len()) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the map is initialised and borrowed alone, and `T` is valid for any bytes.
        unsafe { std::slice::from_raw_parts_mut(self.map.as_mut_ptr(), self.map.len()) }
    }

    pub fn share(&mut self) -> Shared<'_, T> {
        Shared { start: self.map.as_mut_ptr().cast(), length: self.length(), borrow: PhantomData }
    }
}

impl<T> std::ops::Deref for Buffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the map is aligned and initialised, and nobody writes to it while the slice lives.
        unsafe { std::slice::from_raw_parts(self.map.as_ptr().cast(), self.length()) }
    }
}

/// A mutable slice, of which each task takes a part.
pub struct Shared<'a, T> {
    start: *mut T,
    length: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: `part` leaves it to its callers to keep threads apart.
unsafe impl<T: Send> Sync for Shared<'_, T> {}

impl<'a, T> Shared<'a, T> {
    pub fn new(slice: &'a mut [T]) -> Self {
        Self { start: slice.as_mut_ptr(), length: slice.len(), borrow: PhantomData }
    }

    /// A pointer that is checked to be valid for `length` elements.
    pub fn pointer(&self, start: usize, length: usize) -> *mut T {
        assert!(start + length <= self.length);
        self.start.wrapping_add(start)
    }

    /// # Safety
    /// No other part that overlaps this one is in use.
    pub unsafe fn part(&self, start: usize, length: usize) -> &'a mut [T] {
        // SAFETY: `pointer` checks the bounds, and the caller that the part is its own.
        unsafe { std::slice::from_raw_parts_mut(self.pointer(start, length), length) }
    }
}
