//! Four-bit products on Intel's matrix unit. It gives each block's integer sums for sixteen tokens at once, and the
//! vector unit scales them as ever, so no bit of the result changes.

use std::arch::asm;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use super::activations::Block;
use super::format::{Format, Quantization};
use super::panel::Panel;
use super::quantized::{CHUNK, Chunk, Help, Product, in_chunks};
use super::simd::unroll;
use super::tile::Tile;
use super::x86::{Avx512, with_avx512_vnni};
use super::{Kernel, STRIP, Simd};

/// The rows of a matrix register.
pub const TOKENS: usize = 16;
/// The tokens that are scaled while the matrix unit does one block of the next sixteen.
const SCALED: usize = TOKENS / CHUNK;

/// One block's integer sums, for each of two panels, each token and each row.
#[repr(C, align(64))]
pub(super) struct Dots(pub [[[i32; 16]; TOKENS]; 2]);

pub(super) trait MatrixUnit {
    /// Multiplies the bytes of sixteen tokens' blocks by those of two panels, each eight lines of 64 bytes.
    unsafe fn multiply(tokens: *const Block, panels: [*const u8; 2], is_odd: bool, dots: *mut Dots);
}

/// A product of four-bit weights, for vectors of 16 lanes with wide sums.
pub(super) struct OnUnit<'a, U>(pub Product<'a>, pub PhantomData<U>);

impl<U: MatrixUnit> Kernel for OnUnit<'_, U> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(self) {
        assert!(S::LANES == 16 && S::WIDE_SUMS && self.0.format.bits() == 4);
        // SAFETY: as for any product.
        unsafe { in_chunks::<S, Self>(self.0) }
    }
}

impl<S: Simd, U: MatrixUnit> Help<S> for OnUnit<'_, U> {
    #[inline(always)]
    unsafe fn take_tokens(chunk: &mut Chunk<S>) -> usize {
        let (groups, blocks) = (chunk.count / TOKENS, chunk.panels.len());
        let mut room = MaybeUninit::<[[Dots; CHUNK]; 2]>::uninit();
        let room = room.as_mut_ptr().cast::<Dots>();
        for group in 0..groups + 1 {
            for step in 0..CHUNK {
                // SAFETY: only whole groups of tokens are touched, and a group's sums are written in the round before
                // the one that reads them.
                unsafe {
                    chunk.fetch_ahead();
                    if group < groups && step < blocks {
                        let [first, second] = &chunk.panels[step];
                        let panels = [first.bytes.as_ptr().cast(), second.bytes.as_ptr().cast()];
                        let tokens = chunk.tokens.add(step * chunk.count + group * TOKENS);
                        U::multiply(tokens, panels, step % 2 == 1, room.add(group % 2 * CHUNK + step));
                    }
                    if group > 0 {
                        scale(chunk, room.add((group - 1) % 2 * CHUNK), (group - 1) * TOKENS + step * SCALED);
                    }
                }
            }
        }
        groups * TOKENS
    }
}

/// Adds every block's sums to the totals of the tokens from `first` on.
#[inline(always)]
unsafe fn scale<S: Simd>(chunk: &Chunk<S>, dots: *const Dots, first: usize) {
    // SAFETY: the tokens are the chunk's, and `dots` holds their group's sums for each of its blocks.
    unsafe {
        let sums = chunk.sums.add(first * STRIP);
        let mut tile = Tile::<S, 2, SCALED>::load(sums);
        for block in 0..chunk.panels.len() {
            let panels: &[Panel<S>; 2] = &chunk.panels[block];
            unroll!(token < SCALED => {
                unroll!(panel < 2 => {
                    let lanes = &(*dots.add(block)).0[panel][first % TOKENS + token];
                    tile.dots[token][panel] = S::load_bytes(lanes.as_ptr().cast());
                });
            });
            tile.scale(panels, &*chunk.tokens.add(block * chunk.count + first).cast(), 1, true);
        }
        tile.store(sums);
    }
}

/// Registers 0 to 3 take sums, 4 and 5 a panel each, and 6 and 7 tokens. Blocks take turns, so that one need not wait
/// for the other.
struct Amx;

/// What `ldtilecfg` reads: palette 1, each register's bytes in a row from byte 16, and its rows from byte 48.
static CONFIGURATION: [u8; 64] = {
    let shapes = [(64, 16), (64, 16), (64, 16), (64, 16), (64, 8), (64, 8), (32, 16), (32, 16)];
    let (mut bytes, mut register) = ([0; 64], 0);
    bytes[0] = 1;
    while register < shapes.len() {
        (bytes[16 + 2 * register], bytes[48 + register]) = shapes[register];
        register += 1;
    }
    bytes
};

macro_rules! multiply {
    ($tokens:expr, $panels:expr, $dots:expr; $activations:literal, $first:literal, $second:literal) => {
        asm!(
            concat!("tileloadd ", $activations, ", [{tokens} + {block}]"),
            "tileloadd tmm4, [{first} + {line}]",
            "tileloadd tmm5, [{second} + {line}]",
            concat!("tilezero ", $first),
            concat!("tilezero ", $second),
            concat!("tdpbsud ", $first, ", ", $activations, ", tmm4"),
            concat!("tdpbsud ", $second, ", ", $activations, ", tmm5"),
            concat!("tilestored [{dots} + {line}], ", $first),
            concat!("tilestored [{dots} + {line} + 1024], ", $second),
            tokens = in(reg) $tokens, block = in(reg) size_of::<Block>(), line = in(reg) 64_usize,
            first = in(reg) $panels[0], second = in(reg) $panels[1], dots = in(reg) $dots,
            options(nostack, preserves_flags),
        )
    };
}

impl MatrixUnit for Amx {
    #[inline(always)]
    unsafe fn multiply(tokens: *const Block, panels: [*const u8; 2], is_odd: bool, dots: *mut Dots) {
        // SAFETY: `run` has configured the registers, which the compiler never uses, to the sizes of these arguments.
        unsafe {
            if is_odd {
                multiply!(tokens, panels, dots; "tmm7", "tmm2", "tmm3");
            } else {
                multiply!(tokens, panels, dots; "tmm6", "tmm0", "tmm1");
            }
        }
    }
}

/// # Safety
/// [`is_worthwhile`] holds, the weights have four bits, and the product is as [`Product`] describes it.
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
    // With these bits clear, every F16 scale is finite.
    let strip: Vec<_> = (0..Format::Quantized(format).strip_bytes(COLUMNS)).map(|_| random.u8(..) & 0xbf).collect();
    let block = |_| Block { bytes: std::array::from_fn(|_| random.u32(..)), sum: 1.0, ..Block::default() };
    let blocks: Vec<_> = (0..COUNT * COLUMNS / 32).map(block).collect();
    let (mut sums, mut best) = ([[[0.0; STRIP]; COUNT]; 2], [Duration::MAX; 2]);
    for turn in (0..100).map(|round| round % 2) {
        let (product, start) =
            (Product { format, strip: &strip, blocks: &blocks, sums: &mut sums[turn] }, Instant::now());
        // SAFETY: `is_granted` has held, and there is a block for each token and each block of the strip.
        unsafe { if turn == 0 { run(product) } else { with_avx512_vnni::<Avx512<true>, _>(product) } };
        best[turn] = best[turn].min(start.elapsed());
    }
    sums[0] == sums[1] && best[0] < best[1]
}
