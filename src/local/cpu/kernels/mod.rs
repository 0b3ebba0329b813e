//! Vector kernels for x86-64, each written once over [`Simd`] and compiled for every instruction set.
//!
//! A token's arithmetic never depends on the other tokens of its step, nor on the thread that runs it. That is why
//! batching and speculation leave the output bit for bit the same.

pub mod activations;
pub mod attention;
pub mod dense;
pub mod format;
pub mod logits;
pub mod quantized;
mod simd;
#[cfg(test)]
mod tests;
mod x86;

pub use simd::Simd;

/// Matrices are stored in strips of this many rows, interleaved so that a vector holds one lane per row.
pub const STRIP: usize = 32;

/// A computation that can be compiled for any instruction set.
///
/// `run` and all that it calls must be `#[inline(always)]` and free of closures, or the code would be compiled
/// without the instruction set.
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
enum Level {
    Avx2,
    Avx512,
    Avx512Vnni,
    #[cfg(test)]
    Emulated512,
    #[cfg(test)]
    Emulated512Vnni,
}

impl InstructionSet {
    /// Those of this CPU, slowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        let avx2 =
            is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("f16c");
        let avx512 = avx2
            && is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512vl");
        let vnni = avx512 && is_x86_feature_detected!("avx512vnni");
        [(avx2, Level::Avx2), (avx512, Level::Avx512), (vnni, Level::Avx512Vnni)]
            .into_iter()
            .filter_map(|(present, level)| present.then_some(Self(level)))
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            Level::Avx2 => "AVX2",
            Level::Avx512 => "AVX-512",
            Level::Avx512Vnni => "AVX-512 VNNI",
            #[cfg(test)]
            Level::Emulated512 | Level::Emulated512Vnni => "emulated",
        }
    }

    /// # Safety
    /// The kernel's pointers are valid as its fields describe.
    pub unsafe fn run<K: Kernel>(self, kernel: K) -> K::Output {
        // SAFETY: only `available` makes an `InstructionSet`, after asking the CPU.
        unsafe {
            match self.0 {
                Level::Avx2 => with_avx2::<x86::Avx2, K>(kernel),
                Level::Avx512 => with_avx512(kernel),
                Level::Avx512Vnni => with_avx512_vnni(kernel),
                #[cfg(test)]
                Level::Emulated512 => with_avx2::<tests::Emulated512<false>, K>(kernel),
                #[cfg(test)]
                Level::Emulated512Vnni => with_avx2::<tests::Emulated512<true>, K>(kernel),
            }
        }
    }
}

#[target_feature(enable = "avx2,fma,f16c")]
unsafe fn with_avx2<S: Simd, K: Kernel>(kernel: K) -> K::Output {
    unsafe { kernel.run::<S>() }
}

#[target_feature(enable = "avx2,fma,f16c,avx512f,avx512bw,avx512vl")]
unsafe fn with_avx512<K: Kernel>(kernel: K) -> K::Output {
    unsafe { kernel.run::<x86::Avx512<false>>() }
}

#[target_feature(enable = "avx2,fma,f16c,avx512f,avx512bw,avx512vl,avx512vnni")]
unsafe fn with_avx512_vnni<K: Kernel>(kernel: K) -> K::Output {
    unsafe { kernel.run::<x86::Avx512<true>>() }
}
