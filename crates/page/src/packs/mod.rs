//! The words that the readers go by, as data. `docs/packs.md` describes the files.
//!
//! The base pack has the words of any document, and is always on. Other packs add to its lists, and bring the roles
//! that a task's fields can play. A [`Locale`](crate::print::Locale) holds its [`Packs`], and so does every
//! [`Layout`](crate::Layout).
//!
//! ```
//! use rightshape_page::packs::{Pack, Packs};
//!
//! let welsh = Pack::parse("welsh", "[words.sums]\ntotal = 'cyfanswm'")?;
//! let packs = Packs::of(&[Pack::ready("bills").unwrap(), welsh])?;
//! assert_eq!(packs.words("sums").list_of("Cyfanswm"), Some("total"));
//! assert!(!Packs::base().has("sums.total", "total"));
//! # Ok::<(), rightshape_page::packs::PackError>(())
//! ```

mod countries;
mod roles;
mod words;

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex, PoisonError};

use countries::Countries;
pub use countries::Country;
pub use roles::{FieldRole, Owner, Place, ValueType};
use rustc_hash::FxHashMap;
use serde::Deserialize;
pub use words::Words;

const FORMAT: u32 = 1;
pub const BASE: &str = "base";
const BASE_FILES: [&str; 3] = [
    include_str!("../../../../grammars/packs/base.toml"),
    include_str!("../../../../grammars/packs/countries.toml"),
    include_str!("../../../../grammars/packs/tables.toml"),
];
const READY: [(&str, &str); 1] = [("bills", include_str!("../../../../grammars/packs/bills.toml"))];

/// One file of words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pack {
    name: String,
    text: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct PackFile {
    format: u32,
    words: toml::Table,
    countries: BTreeMap<String, Country>,
    roles: BTreeMap<String, FieldRole>,
}

/// Why a pack cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum PackError {
    #[error("{}", .0.to_string().trim_end())]
    Syntax(#[from] toml::de::Error),
    #[error("format {0} is newer than this version reads ({FORMAT}); upgrade rightshape")]
    NewerFormat(u32),
    #[error("`words.{0}` must be a string of words, or a list of phrases")]
    NotWords(String),
    #[error("no reader uses the list `words.{list}`; use one of {known}")]
    UnknownList { list: String, known: String },
    #[error("the role `{0}` is new, so it needs a `type`; to add to a role, list its pack before this one")]
    UntypedRole(String),
    #[error("the role `{role}` is like `{like}`, which no pack so far has")]
    UnknownRole { role: String, like: String },
    #[error("a pattern of `countries.{country}` cannot be used: {cause}")]
    Pattern { country: String, cause: String },
    #[error("`{0}` is no ISO 4217 currency code")]
    UnknownCurrency(String),
}

impl Pack {
    /// The names of the packs that come with the library, besides the base pack.
    pub fn ready_names() -> impl Iterator<Item = &'static str> {
        READY.iter().map(|(name, _)| *name)
    }

    pub fn ready(name: &str) -> Option<Self> {
        let (name, text) = READY.iter().find(|(own, _)| *own == name)?;
        Some(Self { name: (*name).into(), text: (*text).into() })
    }

    /// A user's pack. A list that no reader knows is refused, since it can only be a slip.
    pub fn parse(name: &str, text: &str) -> Result<Self, PackError> {
        let file: PackFile = toml::from_str(text)?;
        let known = &Packs::ready().lists;
        for (list, _) in words::lists(&file.words)? {
            if known.get(&list).is_some_and(|own| !own.is_group()) {
                continue;
            }
            // Name the lists of its own group, or else the groups.
            let group = list.split('.').next().unwrap_or_default();
            let is_offered = |own: &&str| match own.split_once('.') {
                Some((own_group, _)) => own_group == group,
                None => !known.contains_key(group),
            };
            let mut offered: Vec<_> = known.keys().map(String::as_str).filter(is_offered).collect();
            offered.sort_unstable();
            return Err(PackError::UnknownList { known: offered.join(", "), list });
        }
        Ok(Self { name: name.into(), text: text.into() })
    }
}

/// The base pack with others laid over it.
#[derive(Default)]
pub struct Packs {
    /// Without the base pack.
    sources: Vec<Pack>,
    lists: FxHashMap<String, Words>,
    countries: Countries,
    roles: BTreeMap<String, FieldRole>,
}

impl Packs {
    /// The base pack alone.
    pub fn base() -> &'static Self {
        static ALONE: LazyLock<&Packs> = LazyLock::new(|| Packs::of(&[]).expect("the base pack is valid"));
        &ALONE
    }

    /// All that come with the library.
    pub fn ready() -> &'static Self {
        static ALL: LazyLock<&Packs> = LazyLock::new(|| {
            let packs: Vec<_> = Pack::ready_names().filter_map(Pack::ready).collect();
            Packs::of(&packs).expect("the ready packs are valid")
        });
        &ALL
    }

    /// Each different choice of packs is merged once and kept for the life of the process, as interned strings are.
    /// That lets a `Locale` stay `Copy`.
    pub fn of(packs: &[Pack]) -> Result<&'static Self, PackError> {
        static INTERNED: Mutex<Vec<&Packs>> = Mutex::new(Vec::new());
        let mut interned = INTERNED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = interned.iter().find(|known| known.sources == packs) {
            return Ok(known);
        }
        let mut merged = Self { sources: packs.to_vec(), ..Self::default() };
        for text in BASE_FILES {
            merged.add(BASE, text)?;
        }
        for pack in packs {
            merged.add(&pack.name, &pack.text)?;
        }
        let merged = Box::leak(Box::new(merged));
        interned.push(merged);
        Ok(merged)
    }

    fn add(&mut self, pack: &str, text: &str) -> Result<(), PackError> {
        let file: PackFile = toml::from_str(text)?;
        if file.format > FORMAT {
            return Err(PackError::NewerFormat(file.format));
        }
        for (name, entries) in words::lists(&file.words)? {
            if let Some((group, list)) = name.split_once('.') {
                self.lists.entry(group.into()).or_default().extend(Some(list), &entries);
            }
            self.lists.entry(name).or_default().extend(None, &entries);
        }
        // A test builds the embedded patterns, which spares each start the time.
        self.countries.merge(file.countries, pack == BASE)?;
        roles::merge(&mut self.roles, file.roles, pack)
    }

    /// A list such as `sums.total`, or all the lists of a group such as `sums`. It is empty if no pack here has it.
    pub fn words(&self, list: &str) -> &Words {
        static NONE: LazyLock<Words> = LazyLock::new(Words::default);
        debug_assert!(Self::ready().lists.contains_key(list), "no ready pack has the list `{list}`");
        self.lists.get(list).unwrap_or(&NONE)
    }

    /// Whether `word` is in `list`, in any letter case.
    pub fn has(&self, list: &str, word: &str) -> bool {
        self.words(list).contains(word)
    }

    pub fn role(&self, name: &str) -> Option<&FieldRole> {
        self.roles.get(name)
    }

    /// In the order of their names.
    pub fn roles(&self) -> impl Iterator<Item = &FieldRole> + Clone {
        self.roles.values()
    }
}

impl Default for &'static Packs {
    fn default() -> Self {
        Packs::ready()
    }
}

/// Packs are interned, so equal ones are the same.
impl PartialEq for Packs {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Packs {}

impl std::fmt::Debug for Packs {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_list().entries(self.sources.iter().map(|pack| &pack.name)).finish()
    }
}
