//! The hashes that earlier releases stored, so that their runs still resume. Nothing else knows of them.

use rightshape_base::text::sha256;
use serde_json::{Value, json};

use crate::document::Document;
use crate::model::LocalEntry;
use crate::shape::{DateOrder, FieldPath, Locale};

/// A ready task's name, and a fingerprint that it had in an earlier release. A task may have several.
const READY_TASKS: &[(&str, &str)] = &[
    // Before its rows were checked by arithmetic.
    ("invoice", "8032b33a9a4fcf09b0e3088fd55746ccb175541d6fdadbec9e0cb85e2ad1631d"),
    // Before their fields had roles.
    ("invoice", "2a76cb3680bf7cc0c7cd732c53af8cc0336035fffe03ee949023550a665f1dde"),
    ("payable", "616e45d807ac20669a7c573c686b41f00c1f328f6e68a4a2077c37cc1d3120bf"),
    ("receipt", "e43e53878046ab21869437ace3670e82078588f8aa3437e27dccac76e5da8a73"),
];

/// The commits that `main` stood for when the built-in models, which had followed it, were pinned.
const PINNED_FROM_MAIN: &[&str] = &[
    "12fd25f77366fa6b3b4b768ec3050bf629380bac",
    "a10cc1512eabd3dde888204e902eca88bddb4951",
    "31b70e2e869a7173562077fd711b654946d38674",
    "fcdab600285a1a9288ed2b08a38e2499bb9cca79",
];

/// The fingerprints that the ready task `name` has had.
pub(crate) fn task_fingerprints(name: &str) -> Vec<&'static str> {
    READY_TASKS.iter().filter(|(task, _)| *task == name).map(|(_, fingerprint)| *fingerprint).collect()
}

/// The locale that earlier releases gave the ready task `name`, where this one gives it `locale`.
pub(crate) fn task_locale(name: &str, mut locale: Locale) -> Locale {
    // It took a date that reads two ways to be day first.
    if name == "receipt" {
        locale.date_order.get_or_insert(DateOrder::DayFirst);
    }
    locale
}

/// Whether records and caches of earlier releases know this built-in model as `main`.
pub(crate) fn was_main(built_in: &LocalEntry) -> bool {
    built_in.revision.as_deref().is_some_and(|commit| PINNED_FROM_MAIN.contains(&commit))
}

/// The hash that examples had before they taught lists, enums and booleans. `labels` are each document's, as they were
/// given, and `fields` are the texts, numbers and dates that they teach.
pub(crate) fn examples_hash(documents: &[Document], labels: &[Option<Value>], fields: &[&FieldPath]) -> String {
    let rows = documents.iter().zip(labels).map(|(document, labels)| {
        // A null stands for every field under it.
        let label = |field: &&FieldPath| {
            let mut names = field.0.iter();
            names.try_fold(labels.as_ref()?, |value, name| if value.is_null() { Some(value) } else { value.get(name) })
        };
        json!([document.text.replace('\r', ""), fields.iter().map(label).collect::<Vec<_>>()])
    });
    sha256(json!([1, rows.collect::<Vec<_>>()]).to_string())
}
