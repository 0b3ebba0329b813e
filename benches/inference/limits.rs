//! What the machine can do at best.

use std::hint::black_box;
use std::time::Instant;

/// The best of several tries at `work` on all threads at once, as its total amount a second.
fn rate(threads: usize, work: impl Fn(usize) -> f64 + Sync) -> f64 {
    let attempt = |_| {
        let (start, work) = (Instant::now(), &work);
        let amount: f64 = std::thread::scope(|scope| {
            let running: Vec<_> = (0..threads).map(|thread| scope.spawn(move || work(thread))).collect();
            running.into_iter().map(|thread| thread.join().expect("no panic")).sum()
        });
        amount / start.elapsed().as_secs_f64()
    };
    (0..12).map(attempt).fold(0.0, f64::max)
}

/// Bytes read from memory a second.
pub fn memory(threads: usize) -> f64 {
    const LINE: usize = 64;
    // Several streams keep more reads in flight than one.
    const STREAMS: usize = 4;
    let mut memory = memmap2::MmapMut::map_anon(1 << 30).expect("a gibibyte of memory");
    #[cfg(target_os = "linux")]
    let _ = memory.advise(memmap2::Advice::HugePage);
    memory.fill(1);
    let length = memory.len() / threads / STREAMS;
    rate(threads, |thread| {
        let streams: [_; STREAMS] =
            std::array::from_fn(|stream| &memory[(thread * STREAMS + stream) * length..][..length]);
        let line = |at: usize| streams.iter().fold(0, |sum, stream| sum ^ read_ahead(&stream[at]));
        black_box((0..length).step_by(LINE).fold(0, |sum, at| sum ^ line(at)));
        (STREAMS * length) as f64
    })
}

/// Reads a byte, and fetches ahead of it as the kernels do.
fn read_ahead(byte: &u8) -> u8 {
    // SAFETY: a prefetch may name any address.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(byte).wrapping_add(2048).cast());
    }
    *byte
}

/// Multiply-adds of bytes a second, in registers alone, with the widest instructions that this CPU has.
#[cfg(target_arch = "x86_64")]
pub fn arithmetic(threads: usize) -> Option<f64> {
    const LOOPS: usize = 10_000_000;
    macro_rules! repeated {
        ($bytes:literal, $($instruction:literal),*) => {
            rate(threads, |_| {
                // SAFETY: the CPU has the instructions, and they touch only registers that are declared as clobbered.
                unsafe {
                    std::arch::asm!(
                        "2:", ".irp n,0,1,2,3,4,5,6,7,8,9,10,11", $($instruction,)* ".endr", "dec rax", "jnz 2b", "vzeroupper",
                        inout("rax") LOOPS => _, clobber_abi("sysv64"),
                    );
                }
                (LOOPS * 12 * $bytes) as f64
            })
        };
    }
    if is_x86_feature_detected!("avx512vnni") {
        Some(repeated!(64, r"vpdpbusd zmm\n, zmm14, zmm15"))
    } else if is_x86_feature_detected!("avx512bw") {
        Some(repeated!(64, "vpmaddubsw zmm13, zmm14, zmm15", r"vpaddw zmm\n, zmm\n, zmm13"))
    } else if is_x86_feature_detected!("avx2") {
        Some(repeated!(32, "vpmaddubsw ymm13, ymm14, ymm15", r"vpaddw ymm\n, ymm\n, ymm13"))
    } else {
        None
    }
}

#[cfg(not(target_arch = "x86_64"))]
pub fn arithmetic(_threads: usize) -> Option<f64> {
    None
}
