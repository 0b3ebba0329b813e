//! Vector kernels for x86-64 and 64-bit Arm, each written once over [`Simd`] and compiled for every instruction set.
//!
//! A token's arithmetic never depends on the other tokens of its step, nor on the thread that runs it. That is why
//! batching and speculation leave the output bit for bit the same.

pub mod activations;
mod ahead;
#[cfg(target_arch = "x86_64")]
mod amx;
pub mod attention;
pub mod dense;
#[cfg(all(test, target_arch = "x86_64"))]
mod emulated;
pub mod folded;
pub mod format;
pub mod grouped;
pub mod logits;
#[cfg(target_arch = "aarch64")]
mod neon;
mod pairs;
mod panel;
pub mod quantized;
mod simd;
#[cfg(test)]
pub mod tests;
mod tile;
#[cfg(target_arch = "x86_64")]
mod x86;

use format::Format;
#[cfg(target_arch = "aarch64")]
use neon::levels;
pub use panel::Row;
pub use simd::Simd;
#[cfg(target_arch = "x86_64")]
use x86::levels;

/// Raise it whenever a kernel rounds otherwise or the cache's layout changes: saved prefixes are bound to it.
pub const REVISION: u32 = 2;

/// Matrices are stored in strips of this many rows, interleaved so that a vector holds one lane per row.
pub const STRIP: usize = 32;

/// A computation that can be compiled for any instruction set.
///
/// `run` and all that it calls must be `#[inline(always)]` and free of closures, or the code would be compiled
/// without the instruction set. For the same reason, inner loops use indices: under `lto = "off"`, an adapter such as
/// `zip` stays a call.
pub trait Kernel {
    type Output;

    /// # Safety
    /// The CPU has `S`, and the kernel's pointers are valid as its fields describe.
    unsafe fn run<S: Simd>(self) -> Self::Output;
}

/// An instruction set that this CPU has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InstructionSet(Level);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(dead_code, reason = "each architecture has only its own")]
enum Level {
    Avx2,
    Avx2Vnni,
    Avx512,
    Avx512Vnni,
    Neon,
    #[cfg(test)]
    Emulated512,
    #[cfg(test)]
    Emulated512Vnni,
}

impl InstructionSet {
    /// Those of this CPU, slowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        levels().into_iter().map(Self)
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            Level::Avx2 => "AVX2",
            Level::Avx2Vnni => "AVX2 VNNI",
            Level::Avx512 => "AVX-512",
            Level::Avx512Vnni => "AVX-512 VNNI",
            Level::Neon => "NEON",
            #[cfg(test)]
            Level::Emulated512 | Level::Emulated512Vnni => "emulated",
        }
    }

    /// The form in which this instruction set keeps weights of a file's format.
    pub fn arrange(self, format: Format) -> Format {
        struct Folds;
        impl Kernel for Folds {
            type Output = bool;

            unsafe fn run<S: Simd>(self) -> bool {
                S::FOLDS
            }
        }
        match format {
            // SAFETY: the kernel has no pointers.
            Format::Quantized(format) if format.has_factors() && unsafe { self.run(Folds) } => Format::Folded(format),
            _ => format,
        }
    }

    /// As [`run`](Self::run), but on the matrix unit where that is faster.
    ///
    /// # Safety
    /// There is a group for each token and each group of the strip.
    pub unsafe fn multiply(self, product: grouped::Product) {
        #[cfg(target_arch = "x86_64")]
        if self.0 == Level::Avx512Vnni && product.sums.len() > amx::TOKENS && amx::is_worthwhile() {
            // SAFETY: that is all that it asks for.
            return unsafe { amx::run(product) };
        }
        // SAFETY: as the caller promises.
        unsafe { self.run(product) }
    }

    /// # Safety
    /// The kernel's pointers are valid as its fields describe.
    #[cfg(target_arch = "x86_64")]
    pub unsafe fn run<K: Kernel>(self, kernel: K) -> K::Output {
        use x86::{Avx2, Avx512};
        // SAFETY: only `available` makes an `InstructionSet`, after asking the CPU.
        unsafe {
            match self.0 {
                Level::Avx2 => x86::with_avx2::<Avx2<false>, K>(kernel),
                Level::Avx2Vnni => x86::with_avx2_vnni::<Avx2<true>, K>(kernel),
                Level::Avx512 => x86::with_avx512::<Avx512<false>, K>(kernel),
                Level::Avx512Vnni => x86::with_avx512_vnni::<Avx512<true>, K>(kernel),
                Level::Neon => unreachable!("this is no Arm CPU"),
                #[cfg(test)]
                Level::Emulated512 => x86::with_avx2::<emulated::Emulated512<false>, K>(kernel),
                #[cfg(test)]
                Level::Emulated512Vnni => x86::with_avx2::<emulated::Emulated512<true>, K>(kernel),
            }
        }
    }

    /// # Safety
    /// The kernel's pointers are valid as its fields describe.
    #[cfg(target_arch = "aarch64")]
    pub unsafe fn run<K: Kernel>(self, kernel: K) -> K::Output {
        // SAFETY: only `available` makes an `InstructionSet`, after asking the CPU.
        unsafe { neon::with_neon(kernel) }
    }
}
