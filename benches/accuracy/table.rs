//! Every set of `sets.toml`, with no labels and with its examples.

use std::path::Path;

use serde::Deserialize;

use crate::{Args, Set, measure};

#[derive(Deserialize)]
struct Sets {
    set: Vec<Named>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
    task: Option<String>,
    locale: Option<String>,
    #[serde(default)]
    skip: usize,
    /// Fewer than `--count` documents for the language model.
    most: Option<usize>,
}

/// Prints Markdown. Only the language model is held to `--count` documents.
pub fn print(folder: &Path, args: &Args) -> anyhow::Result<()> {
    println!(
        "| Set | Labels | Model | Documents | Fields right | Rows | Accepted | Wrong among accepted | Right but refused |"
    );
    println!("|---|---|---|---|---|---|---|---|---|");
    for named in toml::from_str::<Sets>(include_str!("sets.toml"))?.set {
        let folder = folder.join(&named.name);
        let examples = Some(folder.join("examples.jsonl")).filter(|examples| examples.exists());
        let mut runs = vec![(None, "none", usize::MAX)];
        runs.extend((args.model != "none").then_some((
            None,
            args.model.as_str(),
            args.count.min(named.most.unwrap_or(usize::MAX)),
        )));
        runs.extend(examples.map(|examples| (Some(examples), "none", usize::MAX)));
        for (examples, model, count) in runs {
            let labels = if examples.is_some() { "`examples`" } else { "none" };
            let set = Set {
                labelled: folder.join("test.jsonl"),
                task: named.task.clone().map(Into::into),
                locale: named.locale.as_deref().map(str::parse).transpose()?,
                examples,
                skip: named.skip,
            };
            println!(
                "| {} | {labels} | `{model}` | {} |",
                named.name,
                measure(&set, model, count, args)?.cells().join(" | ")
            );
        }
    }
    Ok(())
}
