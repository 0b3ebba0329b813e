//! `rightshape init`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};

use crate::task::{Task, schema_of_fields, schema_of_sample, starter_toml};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("start").required(true))]
pub(super) struct Args {
    /// The folder to write task.toml and schema.json into
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// Fields such as vendor,date:date,total:number,note?,items[].sku,status:paid|open
    #[arg(long, value_name = "LIST", group = "start")]
    fields: Option<String>,
    /// A JSON file with one answer as you want it
    #[arg(long, value_name = "FILE", group = "start")]
    sample: Option<PathBuf>,
    /// A JSON Schema
    #[arg(long, value_name = "FILE", group = "start")]
    schema: Option<PathBuf>,
}

pub(super) fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let schema = match (&args.fields, &args.sample, &args.schema) {
        (Some(fields), ..) => schema_of_fields(fields)?,
        (_, Some(sample), _) => read_sample(sample).with_context(|| sample.display().to_string())?,
        (.., schema) => {
            Task::from_schema_file(schema.as_ref().context("give --fields, --sample or --schema")?)?.schema().clone()
        }
    };
    let folder = std::path::absolute(&args.folder)?;
    let task = Task::from_schema(&folder.file_name().unwrap_or("task".as_ref()).to_string_lossy(), schema)?;

    let (toml_path, schema_path) = (args.folder.join("task.toml"), args.folder.join("schema.json"));
    let is_in_place = Task::from_schema_file(&schema_path).is_ok_and(|existing| existing.schema() == task.schema());
    let new_files = if is_in_place { vec![&toml_path] } else { vec![&toml_path, &schema_path] };
    for path in new_files {
        ensure!(!path.exists(), "{} exists; name another folder, or move it away", path.display());
    }
    let write = || {
        fs::create_dir_all(&args.folder)?;
        if !is_in_place {
            fs::write(&schema_path, format!("{:#}\n", task.schema()))?;
        }
        fs::write(&toml_path, starter_toml(&task))
    };
    write().with_context(|| format!("cannot write into {}", args.folder.display()))?;
    eprintln!("Wrote {}. Try it: rightshape extract --task {} DOCUMENT", toml_path.display(), args.folder.display());
    Ok(ExitCode::SUCCESS)
}

fn read_sample(path: &Path) -> anyhow::Result<serde_json::Value> {
    let sample = crate::shape::repair(&rightshape_base::text::read(path)?, &true.into(), Default::default())?;
    Ok(schema_of_sample(&sample))
}
