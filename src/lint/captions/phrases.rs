//! The captions that a field may have: those of its task, of its kind, and of its own name, title and description.

use std::sync::LazyLock;

use rightshape_page::captions::Wanted;
use rightshape_page::packs::Packs;
use rightshape_page::print::is_among;
use rightshape_page::table::{Caption, Role};
use rightshape_page::{loose, loose_words, name_as_phrase};
use serde::Deserialize;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::{Cues, FieldCaptions, Strength, Topic};
use crate::shape::{FieldInfo, FieldKind, Shape};

const MAX_CAPTION_WORDS: usize = 4;
const NUMBER_SIGNS: [&str; 6] = ["number", "no", "nr", "num", "id", "#"];
const CODES: &str = "number no nr num id code ref reference nummer";
const FIRST_DAYS: &str = "from start begin first";
const LAST_DAYS: &str = "to end until thru last";

#[derive(Deserialize)]
struct Lexicon {
    kind: Vec<Kind>,
}

#[derive(Deserialize)]
pub(super) struct Kind {
    wanted: String,
    #[serde(default)]
    names: Vec<String>,
    #[serde(default)]
    vague: Vec<String>,
    pub captions: Vec<String>,
    #[serde(default)]
    weak: Vec<String>,
}

pub(super) static KINDS: LazyLock<Vec<Kind>> = LazyLock::new(|| {
    toml::from_str::<Lexicon>(include_str!("lexicon.toml")).expect("the embedded lexicon is valid").kind
});

impl Kind {
    fn is_named(&self, phrase: &str) -> bool {
        let phrase = loose(phrase);
        self.names.iter().chain(&self.captions).flat_map(|name| spellings(name)).any(|name| loose(&name) == phrase)
    }

    pub fn wanted(&self) -> Wanted {
        match self.wanted.as_str() {
            "code" => Wanted::Code,
            "date" => Wanted::Date,
            "party" => Wanted::Party,
            _ => Wanted::Text,
        }
    }
}

/// What is known of `field`, and its captions, the likeliest first.
pub(super) fn of_field(
    field: &FieldInfo,
    shape: &Shape,
    cues: Option<&Cues>,
) -> (FieldCaptions, Vec<(String, Strength)>) {
    let name = name_as_phrase(field.path.0.last().map_or("", String::as_str));
    let title = shape.title.as_deref().map(name_as_phrase);
    let description = shape.description.as_deref().unwrap_or("");
    let clauses = clauses(description);
    let is_code = |phrase: &String| is_among(CODES, phrase.rsplit(' ').next().unwrap_or(""));
    let own_names = || [&name].into_iter().chain(&title);
    let mut wanted = match field.kind {
        FieldKind::Number if is_rate(&name) || is_rate(description) => Wanted::Rate,
        FieldKind::Number => Wanted::Number,
        FieldKind::Date => Wanted::Date,
        _ if own_names().any(is_code) || cues.is_some_and(Cues::has_own) => Wanted::Code,
        _ => Wanted::Text,
    };

    let fits = |kind: &&Kind| match wanted {
        Wanted::Number | Wanted::Rate | Wanted::Date => kind.wanted() == wanted,
        _ => kind.wanted() != Wanted::Date && field.kind == FieldKind::Text,
    };
    let names = || own_names().chain(clauses.first());
    let exact = names().find_map(|phrase| KINDS.iter().filter(fits).find(|kind| kind.is_named(phrase)));
    // A member of an object, such as `customer.date`, is not the document's own.
    let is_vaguely = |kind: &&Kind| own_names().any(|own| kind.vague.contains(own)) && field.path.0.len() == 1;
    let vague = KINDS.iter().filter(fits).find(is_vaguely);
    let kind = exact.or(vague);
    wanted = kind.map_or(wanted, Kind::wanted);

    let mut phrases = Vec::new();
    let mut add = |texts: &[String], strength| phrases.extend(texts.iter().map(|text| (text.clone(), strength)));
    if let Some(cues) = cues {
        add(&cues.strong, Strength::Strong);
        add(&cues.weak, Strength::Weak);
        add(&cues.against, Strength::Against);
    }
    let has_cues = cues.is_some_and(Cues::has_own);
    let words: Vec<_> = name.split(' ').collect();
    let is_last_day = wanted == Wanted::Date && words.iter().any(|word| is_among(LAST_DAYS, word));
    let is_bound = is_last_day || is_first_day(field);
    if !has_cues {
        if let Some(kind) = kind {
            add(&kind.captions, if exact.is_some() { Strength::Strong } else { Strength::Weak });
            add(&kind.weak, Strength::Weak);
        }
        let is_vague = (exact.is_none() && vague.is_some()) || field.path.0.len() > 1;
        let own: Vec<_> = own_names().cloned().collect();
        add(
            &[name_as_phrase(&field.path.0.join(" "))],
            if vague.is_some() { Strength::Weak } else { Strength::Strong },
        );
        add(&own, if is_vague { Strength::Weak } else { Strength::Strong });
        if is_bound {
            let is_stem = |word: &&str| !is_among(LAST_DAYS, word) && !is_among(FIRST_DAYS, word) && *word != "date";
            let stem = words.iter().copied().filter(is_stem).collect::<Vec<_>>().join(" ");
            let periods = |stem: &String| [format!("{stem} dates"), format!("{stem} period"), stem.clone()];
            add(&periods(&stem), Strength::Strong);
            add(&clauses.iter().flat_map(periods).collect::<Vec<_>>(), Strength::Described);
        }
        // `Contract 4471` gives a contract's number too.
        let stem = |phrase: &String| {
            phrase.rsplit_once(' ').filter(|(_, last)| NUMBER_SIGNS.contains(last)).map(|(stem, _)| stem.to_owned())
        };
        if wanted == Wanted::Code && exact.is_none() {
            add(&Vec::from_iter(stem(&name)), Strength::Described);
            add(&clauses.iter().filter_map(stem).collect::<Vec<_>>(), Strength::Weak);
        }
        add(&clauses, Strength::Described);
    }

    let role = own_names().find_map(|own| role(own, description, field.path.0.len()));
    let role = if has_cues || wanted != Wanted::Number { None } else { role };
    let is = |name: &str| kind.is_some_and(|kind| kind.is_named(name));
    let is_theirs = loose_words(description)
        .any(|word| is_among("customer buyer delivery shipping billing recipient home email", &word));
    let topic = match () {
        () if words.contains(&"iban") || title.as_deref() == Some("iban") => Topic::Iban,
        () if is("vendor") => Topic::Issuer,
        () if is("invoice number") => Topic::OwnNumber,
        () if is("invoice date") => Topic::OwnDate,
        () if own_names().any(|own| own == "address") && field.path.0.len() == 1 && !is_theirs => Topic::Address,
        () => Topic::Other,
    };
    let captions = FieldCaptions {
        path: field.path.clone(),
        wanted,
        role,
        is_known: exact.is_some() || cues.is_some(),
        topic,
        is_issuers: wanted == Wanted::Code && words.iter().any(|word| is_among("supplier vendor seller", word)),
        may_be_due: loose_words(description).any(|word| is_among("pay due owed owes", &word)),
        is_last_day,
        largest: cues.is_some_and(|cues| cues.largest),
    };
    (captions, phrases)
}

fn is_rate(text: &str) -> bool {
    text.contains('%') || loose_words(text).any(|word| is_among("percent percentage rate", &word))
}

pub(super) fn is_first_day(field: &FieldInfo) -> bool {
    let name = name_as_phrase(field.path.0.last().map_or("", String::as_str));
    field.kind == FieldKind::Date && name.split(' ').any(|word| is_among(FIRST_DAYS, word))
}

/// The sum that a number field asks for, if its name says so and its description does not gainsay it.
fn role(name: &str, description: &str, depth: usize) -> Option<Role> {
    let plain = |text: &str| Some(Caption::new(text, Packs::ready())).filter(Caption::is_plain)?.role();
    let named = plain(name).filter(|role| !matches!(role, Role::Count | Role::Carried))?;
    if depth > 2 || (name == "amount" && !loose_words(description).any(|word| word == "total")) {
        return None;
    }
    let described = plain(description.split([',', ';', '(']).next().unwrap_or(""));
    Some(if named == Role::Total && described == Some(Role::Net) { Role::Net } else { named })
}

/// The short phrases of a description that may be printed as captions: `Cash handed over (cash, tunai), if printed`.
fn clauses(description: &str) -> Vec<String> {
    const BREAKS: &str = "or else otherwise";
    const ASIDES: &str = "if not no without before after except never such e like as in";
    const ARTICLES: &str = "the a an this its";
    let mut clauses = Vec::new();
    for part in description.split([',', ';', '(', ')', ':']) {
        let words: Vec<_> = part.split_whitespace().map(|word| word.trim_end_matches('.').to_lowercase()).collect();
        let end = words.iter().position(|word| is_among(ASIDES, word)).unwrap_or(words.len());
        for clause in words[..end].split(|word| is_among(BREAKS, word)) {
            let kept: Vec<_> = clause.iter().map(String::as_str).filter(|word| !is_among(ARTICLES, word)).collect();
            if (1..=MAX_CAPTION_WORDS).contains(&kept.len()) {
                clauses.push(kept.join(" "));
            }
        }
    }
    clauses
}

/// The ways that `caption` is printed: `order no` and `order #` for `order number`, and capitals without their accents.
pub(super) fn spellings(caption: &str) -> Vec<String> {
    let mut all = vec![caption.to_owned()];
    if let Some((head, _)) = caption.rsplit_once(' ').filter(|(_, last)| NUMBER_SIGNS.contains(last)) {
        all.extend(NUMBER_SIGNS.map(|sign| format!("{head} {sign}")));
    }
    if !caption.is_ascii() {
        all.push(caption.nfd().filter(|&c| !is_combining_mark(c)).collect());
    }
    all
}
