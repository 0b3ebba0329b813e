//! Records what the arbiter hears on labelled documents: with and without the model, and with few and many examples.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rightshape::cascade::for_each;
use rightshape::document::Reader;
use rightshape::model::{Model, NoModel};
use rightshape::task::{Arbiter, Examples};
use rightshape::{Cascade, Document, Task};
use serde::Deserialize;
use serde_json::json;

use crate::score::is_same;
use crate::{Args, rows};

#[derive(Deserialize)]
struct Studies {
    study: Vec<Study>,
}

/// `studies.toml` says what the keys mean.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Study {
    set: String,
    folder: Option<PathBuf>,
    folders: Option<PathBuf>,
    task: Option<String>,
    locale: Option<String>,
    by_code: String,
    #[serde(default)]
    skip: usize,
    count: usize,
    by_model: Option<String>,
    #[serde(default)]
    model_count: usize,
    #[serde(default)]
    examples: Vec<usize>,
    #[serde(default)]
    examples_by_group: Vec<usize>,
}

pub fn write(sets: &Path, path: &Path, args: &Args) -> anyhow::Result<()> {
    let mut out = BufWriter::new(File::create(path)?);
    let model = args.open(&args.model)?;
    let studies = toml::from_str::<Studies>(include_str!("studies.toml"))?.study;
    for study in studies.iter().filter(|study| args.only.is_empty() || args.only.contains(&study.set)) {
        for folder in study.folders(sets)? {
            study.run(&folder, &model, args, &mut out)?;
        }
    }
    Ok(out.flush()?)
}

fn read(path: &Path) -> anyhow::Result<Vec<Document>> {
    Ok(Reader::new().read(&[path.to_owned()]).collect::<Result<_, _>>()?)
}

impl Study {
    fn folders(&self, sets: &Path) -> anyhow::Result<Vec<PathBuf>> {
        let Some(parent) = &self.folders else { return Ok(vec![self.folder.clone().unwrap_or(sets.join(&self.set))]) };
        let mut folders: Vec<_> = parent.read_dir()?.map(|entry| Ok(entry?.path())).collect::<anyhow::Result<_>>()?;
        folders.retain(|folder| folder.is_dir());
        folders.sort();
        Ok(folders)
    }

    fn run(&self, folder: &Path, model: &Arc<dyn Model>, args: &Args, out: &mut impl Write) -> anyhow::Result<()> {
        let mut task = Task::load(self.task.as_ref().map_or(folder.join("schema.json"), Into::into))?;
        if let Some(locale) = &self.locale {
            task = task.with_locale(locale.parse()?);
        }
        let task = task.with_arbiter(Arbiter::default().studied());
        let mut lessons = vec![Vec::new()];
        for &count in &self.examples {
            // Each number of examples gets other documents.
            let all = read(&folder.join("examples.jsonl"))?;
            lessons.push(all.iter().cycle().skip(count).take(count.min(all.len())).cloned().collect());
        }
        for &count in &self.examples_by_group {
            let path = folder.join(&self.by_code);
            let all = read(&path)?;
            lessons.push(
                rows::last_of_large_groups(&rows::extras(&path)?, count).iter().map(|&row| all[row].clone()).collect(),
            );
        }

        let by_code = read(&folder.join(&self.by_code))?;
        let by_model = self.by_model.as_ref().map_or(Ok(by_code.clone()), |name| read(&folder.join(name)))?;
        for examples in lessons {
            let (count, shown) = (examples.len(), examples.clone());
            let task =
                if count == 0 { task.clone() } else { task.clone().with_examples(Examples::learn(&task, examples)?) };
            let mut runs = vec![(Cascade::new(Arc::new(NoModel)), &by_code, self.count)];
            if args.model != "none" {
                let most = self.model_count.min(args.count);
                runs.push((Cascade::new(model.clone()), &by_model, most));
                runs.push((Cascade::new(model.clone()).single_reading(), &by_model, most));
            }
            for (cascade, documents, most) in runs {
                let unseen = documents.iter().skip(self.skip).take(most);
                let unseen = unseen.filter(|own| shown.iter().all(|seen| seen.text != own.text));
                let unseen: Vec<_> = unseen.collect();
                for_each(
                    unseen.iter(),
                    args.batch,
                    |document| cascade.extract(&task, document),
                    |index, record| {
                        // Where the model was not asked, the hearings are those of the run without it.
                        if record.attempts.is_empty() && cascade.first_tier().name() != NoModel.name() {
                            return Ok(());
                        }
                        let expected = unseen[index].expected.clone().unwrap_or_default();
                        for hearing in &record.hearings {
                            let Some(label) = expected.pointer(&hearing.field) else { continue };
                            let right: Vec<_> =
                                hearing.candidates.iter().map(|(value, _)| is_same(label, value)).collect();
                            let row = json!({"set": self.set, "examples": count, "id": record.id, "label": label, "right": right, "hearing": hearing});
                            writeln!(out, "{row}")?;
                        }
                        anyhow::Ok(())
                    },
                )?;
            }
        }
        Ok(())
    }
}
