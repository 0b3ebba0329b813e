//! Safetensors to GGUF, in llama.cpp's conventions, a few rows at a time on every core.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::checkpoint::Checkpoint;
use super::gguf::{self, Field};
use super::plan::{Planned, plan};
use super::quantize::Quantization;
use super::{files, vocabulary};
use crate::local::LoadError;

/// Writes `target`, whose lock the caller holds.
pub(super) fn convert(
    checkpoint: &Checkpoint,
    name: &str,
    quantization: Quantization,
    target: &Path,
) -> Result<(), LoadError> {
    // The plan comes first: it checks the configuration's sizes against the weights, so they are safe to allocate by.
    let tensors = plan(checkpoint, quantization)?;
    let mut metadata = checkpoint.config.metadata();
    metadata.push(("general.name".into(), Field::Text(name.into())));
    metadata.push(("general.file_type".into(), Field::U32(quantization.file_type())));
    metadata.push(("general.quantization_version".into(), Field::U32(2)));
    metadata.extend(vocabulary::metadata(checkpoint)?);
    let infos: Vec<_> = tensors.iter().map(|tensor| (tensor.name.as_str(), &tensor.info)).collect();
    let header = gguf::write_header(&metadata, &infos);
    let data_bytes = tensors.last().map_or(0, Planned::end);

    let bar = files::progress_bar(format!("Converting {name} to {}, once", quantization.name()), data_bytes);
    let unwritable = |error| LoadError::unwritable(target, error);
    files::write_atomically(target, |file| {
        file.write_all(&header).and_then(|()| file.set_len(header.len() as u64 + data_bytes)).map_err(unwritable)?;
        let file: Mutex<&mut File> = Mutex::new(file);
        let pieces: Vec<_> = tensors.iter().flat_map(|tensor| tensor.pieces().map(move |at| (tensor, at))).collect();
        in_parallel(&pieces, |(tensor, values)| {
            let bytes = tensor.encode(values.clone())?;
            let offset = header.len() as u64 + tensor.info.offset + tensor.bytes_of(values.start);
            bar.inc(bytes.len() as u64);
            let mut file = file.lock().expect("writing does not panic");
            file.seek(SeekFrom::Start(offset)).and_then(|_| file.write_all(&bytes)).map_err(unwritable)
        })
    })
}

/// Works through `items` on every core, and stops at the first error.
fn in_parallel<T: Sync>(items: &[T], work: impl Fn(&T) -> Result<(), LoadError> + Sync) -> Result<(), LoadError> {
    let next = AtomicUsize::new(0);
    let worker = || {
        while let Some(item) = items.get(next.fetch_add(1, Ordering::Relaxed)) {
            work(item).inspect_err(|_| next.store(items.len(), Ordering::Relaxed))?;
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(worker)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("converting does not panic"))
    })
}
