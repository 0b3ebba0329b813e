//! Models that run in this process.

mod architecture;
mod chat;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod cpu;
mod decoder;
mod error;
mod model;
mod names;
mod options;
mod portable;
mod probe;
mod scheduler;
mod store;

#[doc(hidden)]
pub use chat::{Chat, Prompt};
use decoder::{Backend, Config, Decoder, ModelFile};
pub use error::LoadError;
pub use model::LocalModel;
pub use names::NameModel;
#[doc(hidden)]
pub use options::Kernels;
pub use options::{Device, LocalOptions};
#[doc(hidden)]
pub use probe::Probe;
pub use store::weights_of;
pub use store::{Preparation, cache_dir, gguf_path, preparation, pull, show_progress};
pub use store::{ocr, tagger};

/// Takes a decoder, whichever backend it runs on.
trait UseDecoder {
    type Output;

    fn with<B: Backend>(self, decoder: Decoder<B>) -> Result<Self::Output, LoadError>;
}

/// Loads a model onto the fastest backend for its device.
fn with_decoder<U: UseDecoder>(
    file: &ModelFile,
    config: Config,
    options: &LocalOptions,
    user: U,
) -> Result<U::Output, LoadError> {
    let device = options.device.open()?;
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    if device.is_cpu()
        && options.kernels == Kernels::Best
        && let Some(backend) = cpu::Cpu::new(file, &config, options.thread_count())?
    {
        return user.with(Decoder::load(file, config, backend)?);
    }
    let backend = portable::Portable::new(&config, device)?;
    user.with(Decoder::load(file, config, backend)?)
}
