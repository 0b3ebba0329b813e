//! How a local model is run.

use std::str::FromStr;

use rightshape_base::ErrorKind;

use super::LoadError;

/// Where a model runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// A GPU if this build and this machine have one, else the CPU.
    #[default]
    Auto,
    /// The CPU, whatever else there is.
    Cpu,
    /// The first NVIDIA GPU. It needs the feature `cuda`.
    Cuda,
    /// The first Apple GPU. It needs the feature `metal`.
    Metal,
}

impl FromStr for Device {
    type Err = LoadError;

    fn from_str(name: &str) -> Result<Self, LoadError> {
        match name.trim().to_ascii_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda),
            "metal" => Ok(Self::Metal),
            _ => Err(LoadError::new(format!("unknown device `{name}`"), "Use auto, cpu, cuda or metal")
                .of(ErrorKind::Invalid)),
        }
    }
}

impl Device {
    pub(super) fn open(self) -> Result<candle_core::Device, LoadError> {
        let (feature, built, open): (_, _, fn(usize) -> _) = match self {
            Self::Auto => return Self::Cuda.open().or_else(|_| Self::Metal.open()).or_else(|_| Self::Cpu.open()),
            Self::Cpu => return Ok(candle_core::Device::Cpu),
            Self::Cuda => ("cuda", cfg!(feature = "cuda"), candle_core::Device::new_cuda),
            Self::Metal => ("metal", cfg!(feature = "metal"), candle_core::Device::new_metal),
        };
        if !built {
            let remedy = format!("Install rightshape with `--features {feature}`, or use `--device cpu`");
            return Err(
                LoadError::new(format!("this build cannot use a {feature} device"), remedy).of(ErrorKind::MissingTool)
            );
        }
        open(0).map_err(|error| {
            LoadError::new(
                format!("the {feature} device did not open: {error}"),
                "Check its driver, or use `--device cpu`",
            )
            .of(ErrorKind::MissingTool)
        })
    }
}

/// Whose operations run on the CPU. Tests use this to try the GPU's path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kernels {
    /// This crate's, where it has them.
    Best,
    /// candle's.
    Candle,
}

/// Settings for [`LocalModel::load`](super::LocalModel::load).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LocalOptions {
    /// Where the model runs.
    pub device: Device,
    /// Never download.
    pub offline: bool,
    /// Threads for this crate's CPU kernels; one for each physical core by default. candle's own CPU operations follow
    /// `RAYON_NUM_THREADS` instead.
    pub threads: Option<usize>,
    /// The most requests that are decoded together: 8 by default, and at most 64. The questions about one document
    /// count as one, while the memory budget has room for them.
    pub batch: Option<usize>,
    /// The bytes that cached keys and values may take. Requests wait for room, and the context is cut to what fits.
    /// By default they wait beyond 1.5 GiB, but one that needs more than that runs alone.
    pub memory_budget: Option<usize>,
    /// Whether to guess tokens ahead and verify them in one step. It changes only the speed.
    pub speculation: bool,
    #[doc(hidden)]
    pub kernels: Kernels,
}

impl Default for LocalOptions {
    fn default() -> Self {
        Self {
            device: Device::Auto,
            offline: false,
            threads: None,
            batch: None,
            memory_budget: None,
            speculation: true,
            kernels: Kernels::Best,
        }
    }
}

impl LocalOptions {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    pub(super) fn thread_count(&self) -> usize {
        // A container's quota may be lower than the number of cores, and more threads than cores only get in the way.
        let allowed = std::thread::available_parallelism().map_or(1, usize::from);
        self.threads.unwrap_or_else(candle_core::utils::get_num_threads).clamp(1, allowed)
    }
}
