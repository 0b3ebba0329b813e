//! Every set of `sets.toml`, with no labels and with its examples.

use std::path::Path;

use serde::Deserialize;

use crate::rows::Part;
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
    /// It has no split of its own, so a third is reported apart.
    #[serde(default)]
    has_part_aside: bool,
}

/// Prints Markdown. Only the language model is held to `--count` documents.
pub fn print(folder: &Path, args: &Args) -> anyhow::Result<()> {
    println!(
        "| Set | Labels | Model | Documents | Fields right | Rows | Accepted | Wrong among accepted | Their wrong values | Right but refused | Fields not in doubt | Wrong of those | True answers that pass |"
    );
    println!("{}|", "|---".repeat(13));
    let sets = toml::from_str::<Sets>(include_str!("sets.toml"))?.set;
    for named in sets.into_iter().filter(|named| args.only.is_empty() || args.only.contains(&named.name)) {
        let folder = folder.join(&named.name);
        let examples = Some(folder.join("examples.jsonl")).filter(|examples| examples.exists());
        let count = args.count.min(named.most.unwrap_or(usize::MAX));
        let mut runs = vec![(None, "none", usize::MAX, false)];
        if args.model != "none" {
            // In this order, the second takes the first one's drafts.
            runs.extend([false, true].map(|single_reading| (None, args.model.as_str(), count, single_reading)));
        }
        runs.extend(examples.map(|examples| (Some(examples), "none", usize::MAX, false)));
        let parts = if named.has_part_aside {
            vec![(Some(Part::Seen), ", seen"), (Some(Part::Aside), ", aside")]
        } else {
            vec![(None, "")]
        };
        let runs = parts.into_iter().flat_map(|part| runs.iter().cloned().map(move |run| (part, run)));
        for ((part, suffix), (examples, model, count, single_reading)) in runs {
            let flag = if single_reading { " --single-reading" } else { "" };
            let labels = if examples.is_some() { "`examples`" } else { "none" };
            let set = Set {
                labelled: folder.join("test.jsonl"),
                task: named.task.clone().map(Into::into),
                locale: named.locale.as_deref().map(str::parse).transpose()?,
                examples,
                more: Vec::new(),
                examples_by_group: None,
                arbiter: args
                    .left_out
                    .as_ref()
                    .map(|own| own.join(format!("{}.toml", named.name)))
                    .filter(|own| own.exists()),
                skip: named.skip,
                part,
                single_reading,
                read_whole: args.set.read_whole,
            };
            println!(
                "| {}{suffix} | {labels} | `{model}{flag}` | {} |",
                named.name,
                measure(&set, model, count, args)?.cells().join(" | ")
            );
        }
    }
    Ok(())
}
