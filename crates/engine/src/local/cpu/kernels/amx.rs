//! Folded products on Intel's matrix unit. It gives a group's integer sums for sixteen tokens at once, and the vector
//! unit scales them as ever, so no bit of the result changes.

use std::arch::asm;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use super::folded::{BLOCKS, GROUP};
use super::format::{Format, Quantization};
use super::grouped::{Dots, Group, Help, Pass, Product, multiply};
use super::x86::{Avx512, with_avx512_vnni};
use super::{Kernel, STRIP, Simd};

/// The rows of a matrix register.
pub const TOKENS: usize = 16;

/// A group's integer sums, for each token and each row.
#[repr(C, align(64))]
pub(super) struct Sums(pub [[i32; STRIP]; TOKENS]);

pub(super) trait MatrixUnit {
    /// Multiplies the bytes of sixteen tokens by a group of weights: for each four columns, those of every row.
    unsafe fn multiply(tokens: *const Group, weights: *const u8, sums: *mut Sums);
}

/// A product for vectors of 16 lanes.
pub(super) struct OnUnit<'a, U>(pub Product<'a>, pub PhantomData<U>);

impl<U: MatrixUnit> Kernel for OnUnit<'_, U> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(self) {
        assert!(S::LANES == 16);
        // SAFETY: as for any product.
        unsafe { multiply::<S, Self>(self.0) }
    }
}

impl<S: Simd, U: MatrixUnit> Help<S> for OnUnit<'_, U> {
    #[inline(always)]
    fn share(count: usize) -> usize {
        (count - 1) / TOKENS * TOKENS
    }

    #[inline(always)]
    unsafe fn multiply(pass: &mut Pass<S>, tokens: Range<usize>) {
        let mut sums = MaybeUninit::<Sums>::uninit();
        for first in tokens.step_by(TOKENS) {
            // SAFETY: only whole sixteens of tokens are touched, and their sums are written before they are read.
            unsafe {
                U::multiply(pass.tokens.add(first), (*pass.weights).words.as_ptr().cast(), sums.as_mut_ptr());
                for _ in 0..BLOCKS {
                    pass.ahead.fetch::<S>();
                }
                for index in 0..TOKENS {
                    let (token, own) = (&*pass.tokens.add(first + index), sums.assume_init_ref().0[index].as_ptr());
                    let (one, start) = (S::splat_bits(1), S::splat_bits(token.start as u32));
                    let low = S::multiply_add(S::load_bytes(own.cast()), one, start);
                    let high = S::multiply_add(S::load_bytes(own.add(S::LANES).cast()), one, start);
                    let totals = pass.sums.add((first + index) * STRIP);
                    Dots::<S, 1>([[low, high]]).scale_into(&(*pass.weights).scales, token, totals);
                }
            }
        }
    }
}

/// Registers 0 and 1 take sums, 2 tokens, and 3 and 4 sixteen rows of weights each.
struct Amx;

/// What `ldtilecfg` reads: palette 1, each register's bytes in a row from byte 16, and its rows from byte 48.
static CONFIGURATION: [u8; 64] = {
    let (mut bytes, mut register) = ([0; 64], 0);
    bytes[0] = 1;
    while register < 5 {
        (bytes[16 + 2 * register], bytes[48 + register]) = (64, 16);
        register += 1;
    }
    bytes
};

impl MatrixUnit for Amx {
    #[inline(always)]
    unsafe fn multiply(tokens: *const Group, weights: *const u8, sums: *mut Sums) {
        // SAFETY: `run` has configured the registers, which the compiler never uses, to the sizes of these arguments.
        unsafe {
            asm!(
                "tilezero tmm0",
                "tilezero tmm1",
                ".irp quarter,0,1,2,3",
                r"tileloadd tmm2, [{tokens} + {group} + 64 * \quarter]",
                r"tileloadd tmm3, [{weights} + {strip} + 2048 * \quarter]",
                r"tileloadd tmm4, [{weights} + {strip} + 2048 * \quarter + 64]",
                "tdpbsud tmm0, tmm2, tmm3",
                "tdpbsud tmm1, tmm2, tmm4",
                ".endr",
                "tilestored [{sums} + {strip}], tmm0",
                "tilestored [{sums} + {strip} + 64], tmm1",
                tokens = in(reg) tokens, group = in(reg) size_of::<Group>(), weights = in(reg) weights,
                strip = in(reg) 4 * STRIP, sums = in(reg) sums, options(nostack, preserves_flags),
            );
        }
    }
}

/// # Safety
/// [`is_worthwhile`] holds, and the product is as [`Product`] describes it.
pub unsafe fn run(product: Product) {
    // SAFETY: this process may use the matrix unit, and the CPU has AVX-512 with VNNI.
    unsafe {
        asm!("ldtilecfg [{0}]", in(reg) &CONFIGURATION, options(nostack, preserves_flags));
        with_avx512_vnni::<Avx512<true>, _>(OnUnit::<Amx>(product, PhantomData));
        asm!("tilerelease", options(nostack, preserves_flags));
    }
}

/// Whether the matrix unit may be used, and in a trial gives the vector unit's very sums in less time.
pub fn is_worthwhile() -> bool {
    static IS_WORTHWHILE: LazyLock<bool> = LazyLock::new(|| is_granted() && wins_trial());
    *IS_WORTHWHILE
}

/// Linux lets a process use the matrix registers only once it has asked.
fn is_granted() -> bool {
    const TILES_AND_BYTES: u32 = 0b11 << 24;
    const ARCH_PRCTL: i64 = 158;
    const REQUEST_PERMISSION: i64 = 0x1023;
    const TILE_DATA: i64 = 18;
    let has_vnni = super::x86::levels().contains(&super::Level::Avx512Vnni);
    let is_wanted = cfg!(target_os = "linux") && std::env::var_os("RIGHTSHAPE_NO_AMX").is_none();
    if !is_wanted || !has_vnni || std::arch::x86_64::__cpuid_count(7, 0).edx & TILES_AND_BYTES != TILES_AND_BYTES {
        return false;
    }
    let status: i64;
    // SAFETY: the call takes no pointer, and changes only these registers.
    unsafe {
        asm!(
            "syscall", inout("rax") ARCH_PRCTL => status, in("rdi") REQUEST_PERMISSION, in("rsi") TILE_DATA,
            out("rcx") _, out("r11") _, options(nostack),
        );
    }
    status == 0
}

fn wins_trial() -> bool {
    const COLUMNS: usize = 2048;
    const COUNT: usize = 6 * TOKENS;
    let (format, mut random) = (Quantization::Q4K, fastrand::Rng::with_seed(1));
    // With these bits clear, every scale is finite.
    let strip: Vec<_> = (0..Format::Folded(format).strip_bytes(COLUMNS)).map(|_| random.u8(..) & 0xbf).collect();
    let group = |_| Group { bytes: std::array::from_fn(|_| random.u32(..)), scale: 1.0, start: 1 };
    let groups: Vec<_> = (0..COUNT * COLUMNS / GROUP).map(group).collect();
    let (mut sums, mut best) = ([[[0.0; STRIP]; COUNT]; 2], [Duration::MAX; 2]);
    for turn in (0..100).map(|round| round % 2) {
        let (product, start) =
            (Product { format, strip: &strip, groups: &groups, sums: &mut sums[turn] }, Instant::now());
        // SAFETY: `is_granted` has held, and there is a group for each token and each group of the strip.
        unsafe { if turn == 0 { run(product) } else { with_avx512_vnni::<Avx512<true>, _>(product) } };
        best[turn] = best[turn].min(start.elapsed());
    }
    sums[0] == sums[1] && best[0] < best[1]
}
