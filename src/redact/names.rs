//! People's names, word by word: from a model, from titles and captions, and from e-mail addresses.

use std::ops::Range;
use std::sync::LazyLock;

use regex_automata::meta::Regex;
use rightshape_page::packs::Packs;
use rightshape_page::print::is_among;
use rightshape_page::table::{Caption, Role};
use rustc_hash::FxHashSet;

use super::{matches, regex};

static WORD: LazyLock<Regex> = LazyLock::new(|| regex(r"[\pL\pM]{2,}"));
/// What follows a title, or a caption that only a person stands under.
static INTRODUCED: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?:^|\PL)(?:(?:Mrs?|MRS?|Ms|Miss|Dr|Prof|Herrn?|Frau|Mme|Mlle|Monsieur|Madame|Sra?|Señora?|Dhr|Mevr|Signora?)\.? +",
        r"|(?i:cashier|served by|server|waiter|salesperson|sales ?man|attn|attention|cardholder|contact person|ansprechpartner(?:in)?",
        r"|(?:sach)?bearbeiter(?:in)?|geschäftsführer(?:in)?|inhaber(?:in)?|kontoinhaber|patient|signed by|prepared by)\.?[ \t]*:[ \t]*|/s/ *)",
        r"(?<value>(?:(?:\p{Lu}\.|van|von|de|der|den|bin|binti) ?)*\p{Lu}[\pL\pM'’-]+(?: (?:(?:\p{Lu}\.|van|von|de|der|den|bin|binti) )*\p{Lu}[\pL\pM'’-]+){0,2})",
    ))
});
/// Words beside a name, or in the place of one, that tell nothing of a person.
const NO_NAMES: &str = "mr mrs ms miss dr prof herr herrn frau mme mlle sr sra jr van von de der den del di da du la le bin \
    binti dear sir madam the and of by name title date time total cashier admin manager info sales service support contact \
    accounts account billing invoice invoices office mail no reply noreply team customer orders order tel fax inc ltd llc gmbh \
    iban bic summary json null card";

/// The model that finds names, which is loaded on first use.
#[derive(Default)]
#[cfg_attr(not(feature = "local"), expect(dead_code))]
pub(crate) struct Names {
    /// `None` for the default model.
    entry: Option<crate::model::LocalEntry>,
    offline: bool,
    #[cfg(feature = "local")]
    model: std::sync::OnceLock<Result<rightshape_engine::local::NameModel, String>>,
}

#[cfg(feature = "local")]
impl Names {
    #[cfg_attr(not(feature = "remote"), expect(dead_code))]
    pub fn new(entry: Option<crate::model::LocalEntry>, offline: bool) -> Self {
        Self { entry, offline, ..Self::default() }
    }

    pub fn load(&self) -> Result<&rightshape_engine::local::NameModel, String> {
        let load = || rightshape_engine::local::NameModel::load(self.entry.as_ref(), self.offline);
        let model = self.model.get_or_init(|| load().map_err(|error| format!("the model that finds names: {error}")));
        model.as_ref().map_err(Clone::clone)
    }

    fn find(&self, text: &str) -> Result<Vec<Range<usize>>, String> {
        self.load()?.find(text)
    }
}

#[cfg(not(feature = "local"))]
impl Names {
    pub fn load(&self) -> Result<Vec<Range<usize>>, String> {
        Err("finding names needs the `local` feature".into())
    }

    fn find(&self, _text: &str) -> Result<Vec<Range<usize>>, String> {
        self.load()
    }
}

/// The words of the names that were found, in lower case.
#[derive(Default)]
pub(super) struct NameWords {
    all: FxHashSet<String>,
    /// Those that were found with a small first letter.
    small: FxHashSet<String>,
}

impl NameWords {
    pub fn learn(&mut self, text: &str, finder: &Names) -> Result<(), String> {
        for name in finder.find(text)?.into_iter().chain(matches(&INTRODUCED, text)) {
            let name = &text[name];
            for word in WORD.find_iter(name).map(|word| &name[word.range()]).filter(|word| may_be_a_name(word)) {
                self.all.insert(word.to_lowercase());
                if word.starts_with(char::is_lowercase) {
                    self.small.insert(word.to_lowercase());
                }
            }
        }
        Ok(())
    }

    /// `ada.quill@…` names a person, and `sales@…` does not.
    pub fn learn_address(&mut self, address: &str) {
        let local = address.split('@').next().unwrap_or_default().trim().to_lowercase();
        let parts: Vec<_> = local.split(['.', '_']).collect();
        if parts.len() == 2 && parts.iter().all(|part| part.chars().all(char::is_alphabetic) && may_be_a_name(part)) {
            self.all.extend(parts.into_iter().map(str::to_owned));
        }
    }

    /// `price` is an ordinary word, unless it stands beside another word of Mark Price's name.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let is_known = |range: &Range<usize>| self.all.contains(&text[range.clone()].to_lowercase());
        let words: Vec<_> = WORD.find_iter(text).map(|word| word.range()).filter(is_known).collect();
        let is_name = |word: &Range<usize>| {
            let word = &text[word.clone()];
            !word.starts_with(char::is_lowercase) || self.small.contains(&word.to_lowercase())
        };
        let runs = words.chunk_by(|one, next| next.start - one.end <= 2);
        runs.filter(|run| run.len() > 1 || is_name(&run[0])).flatten().cloned().collect()
    }
}

/// The upper tier cannot read a bill whose `Total` or `VAT` is hidden.
fn may_be_a_name(word: &str) -> bool {
    let is_of_a_sum = matches!(Caption::new(word, Packs::ready()).role(), Some(Role::Total | Role::Due | Role::Tax));
    !is_of_a_sum && !is_among(NO_NAMES, &word.to_lowercase())
}
