//! Words that models write in place of a value.

/// Each says that there is no value.
const ABSENT: [&str; 21] = [
    "n/a",
    "n.a",
    "na",
    "none",
    "null",
    "nil",
    "unknown",
    "undefined",
    "unspecified",
    "missing",
    "not available",
    "not applicable",
    "not found",
    "not given",
    "not listed",
    "not mentioned",
    "not present",
    "not printed",
    "not provided",
    "not specified",
    "not stated",
];
/// Each says that the writer did not look, which is no claim about the document.
const UNFINISHED: [&str; 4] = ["tbd", "todo", "placeholder", "string"];

/// A task's placeholders, in lower case.
#[derive(Clone, Debug)]
pub(crate) struct Placeholders(Vec<String>);

impl Default for Placeholders {
    fn default() -> Self {
        Self::new(ABSENT.into_iter().chain(UNFINISHED))
    }
}

impl Placeholders {
    pub fn new<'a>(words: impl IntoIterator<Item = &'a str>) -> Self {
        Self(words.into_iter().map(core).collect())
    }

    /// Whether `text` is blank or a placeholder.
    pub fn contains(&self, text: &str) -> bool {
        let core = core(text);
        core.is_empty() || self.0.contains(&core)
    }

    pub fn means_absent(&self, text: &str) -> bool {
        self.contains(text) && !UNFINISHED.contains(&core(text).as_str())
    }
}

fn core(text: &str) -> String {
    text.trim_matches(|c: char| c.is_whitespace() || "-–—_.…?*<>[]()\u{200b}\u{feff}".contains(c)).to_lowercase()
}
