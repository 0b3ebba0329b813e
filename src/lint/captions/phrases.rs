//! The captions that a field may have: those of its task, of its role, and of its own name, title and description.

use rightshape_page::captions::Wanted;
use rightshape_page::packs::{FieldRole, Packs, Place, ValueType};
use rightshape_page::{loose_words, name_as_phrase};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::roles::{Assigned, Basis};
use super::{Cues, FieldCaptions, Strength, Topic};
use crate::shape::{FieldInfo, FieldKind, Shape};

const MAX_CAPTION_WORDS: usize = 4;

/// The kind of value that stands under a role's captions.
pub(super) fn wanted_by(role: &FieldRole) -> Wanted {
    match role.value_type() {
        ValueType::Code => Wanted::Code,
        ValueType::Party => Wanted::Party,
        ValueType::Date => Wanted::Date,
        ValueType::Number => Wanted::Number,
        ValueType::Rate => Wanted::Rate,
        ValueType::Text | ValueType::Boolean | ValueType::List | ValueType::Cell => Wanted::Text,
    }
}

/// A field's name as a phrase, and then its title.
pub(super) fn own_names(field: &FieldInfo, shape: &Shape) -> Vec<String> {
    let name = field.path.0.last().map_or("", String::as_str);
    [name].into_iter().chain(shape.title.as_deref()).map(name_as_phrase).collect()
}

/// One field, in the words that its captions are made from.
pub(super) struct Described<'a> {
    field: &'a FieldInfo,
    /// Never empty. A declared role stands in for the field's name, so that the name changes nothing.
    names: Vec<String>,
    description: &'a str,
    assigned: Option<Assigned>,
    cues: Option<&'a Cues>,
    packs: &'static Packs,
}

impl<'a> Described<'a> {
    pub fn new(
        field: &'a FieldInfo,
        shape: &'a Shape,
        assigned: Option<Assigned>,
        cues: Option<&'a Cues>,
        packs: &'static Packs,
    ) -> Self {
        let mut names = own_names(field, shape);
        if let Some(Assigned { role, basis: Basis::Declared }) = assigned {
            names[0] = name_as_phrase(&role.name);
        }
        Self { field, names, description: shape.description.as_deref().unwrap_or(""), assigned, cues, packs }
    }

    fn has_cues(&self) -> bool {
        self.cues.is_some_and(Cues::has_own)
    }

    fn is_date_with(&self, list: &str) -> bool {
        self.field.kind == FieldKind::Date && self.packs.words(list).occur_in(&self.names[0])
    }

    pub fn is_first_day(&self) -> bool {
        self.is_date_with("fields.first_days")
    }

    fn wanted(&self) -> Wanted {
        if let Some(assigned) = self.assigned {
            return wanted_by(assigned.role);
        }
        let is_code = |name: &String| self.packs.has("fields.codes", name.rsplit(' ').next().unwrap_or(""));
        match self.field.kind {
            FieldKind::Number if is_rate(&self.names[0], self.description, self.packs) => Wanted::Rate,
            FieldKind::Number => Wanted::Number,
            FieldKind::Date => Wanted::Date,
            _ if self.names.iter().any(is_code) || self.has_cues() => Wanted::Code,
            _ => Wanted::Text,
        }
    }

    /// Whether its role is certain, and has captions that can speak against a value.
    fn has_known_captions(&self) -> bool {
        self.assigned.is_some_and(|Assigned { role, basis }| {
            basis > Basis::VagueName && (!role.captions.is_empty() || role.like.is_some())
        })
    }

    /// What is known of the field.
    pub fn facts(&self) -> FieldCaptions {
        let (role, wanted) = (self.assigned.map(|assigned| assigned.role), self.wanted());
        let topic = match (role.and_then(|role| role.place), wanted) {
            _ if self.names.iter().any(|name| loose_words(name).any(|word| word == "iban")) => Topic::Iban,
            (Some(Place::Letterhead), Wanted::Party) => Topic::Issuer,
            (Some(Place::Letterhead), Wanted::Text) => Topic::Address,
            (Some(Place::Title), Wanted::Code) => Topic::OwnNumber,
            (Some(Place::Title), Wanted::Date) => Topic::OwnDate,
            _ => Topic::Other,
        };
        FieldCaptions {
            path: self.field.path.clone(),
            wanted,
            pack_role: role,
            role: if self.has_cues() { None } else { self.assigned.and_then(Assigned::sum) },
            is_known: self.has_known_captions() || self.cues.is_some(),
            topic,
            owner: if wanted == Wanted::Code { role.and_then(|role| role.of).or_else(|| self.owner()) } else { None },
            may_be_due: self.packs.words("fields.owed").occur_in(self.description),
            is_last_day: self.is_date_with("fields.last_days"),
            largest: self.cues.is_some_and(|cues| cues.largest),
        }
    }

    /// The party that its path or its description names, if its role is for either's number.
    fn owner(&self) -> Option<rightshape_page::packs::Owner> {
        let role = self.assigned?.role;
        if !self.packs.roles().any(|other| other.like.as_ref() == Some(&role.name) && other.of.is_some()) {
            return None;
        }
        let path = name_as_phrase(&self.field.path.0.join(" "));
        super::parties::named_in(&path, self.packs).or_else(|| super::parties::named_in(self.description, self.packs))
    }

    /// Its captions, the likeliest first.
    pub fn captions(&self) -> Vec<(String, Strength)> {
        let mut phrases = Vec::new();
        let mut add = |texts: &[String], strength| phrases.extend(texts.iter().map(|text| (text.clone(), strength)));
        if let Some(cues) = self.cues {
            add(&cues.strong, Strength::Strong);
            add(&cues.weak, Strength::Weak);
            add(&cues.against, Strength::Against);
        }
        if self.has_cues() {
            return phrases;
        }

        let basis = self.assigned.map(|assigned| assigned.basis);
        let strength = if basis == Some(Basis::VagueName) { Strength::Weak } else { Strength::Strong };
        if let Some(Assigned { role, .. }) = self.assigned {
            for role in [role].into_iter().chain(role.like.as_deref().and_then(|like| self.packs.role(like))) {
                add(&role.captions, strength);
                add(&role.weak_captions, Strength::Weak);
            }
        }
        if basis != Some(Basis::Declared) && self.field.path.0.len() > 1 {
            // `name` alone says little about `customer.name`.
            add(&[name_as_phrase(&self.field.path.0.join(" "))], strength);
            add(&self.names, Strength::Weak);
        } else {
            add(&self.names, strength);
        }

        let clauses = clauses(self.description, self.packs);
        if self.is_first_day() || self.is_date_with("fields.last_days") {
            let is_bound = |word: &str| {
                ["fields.first_days", "fields.last_days", "fields.date"].iter().any(|list| self.packs.has(list, word))
            };
            let stem = self.names[0].split(' ').filter(|word| !is_bound(word)).collect::<Vec<_>>().join(" ");
            let periods = |stem: &String| -> Vec<String> {
                let named = self.packs.words("fields.periods").iter().map(|period| format!("{stem} {period}"));
                named.chain([stem.clone()]).collect()
            };
            add(&periods(&stem), Strength::Strong);
            add(&clauses.iter().flat_map(periods).collect::<Vec<_>>(), Strength::Described);
        }
        // `Contract 4471` gives a contract's number too.
        if self.wanted() == Wanted::Code && !self.has_known_captions() {
            let stem = |phrase: &String| without_number_sign(phrase, self.packs).map(str::to_owned);
            add(&Vec::from_iter(stem(&self.names[0])), Strength::Described);
            add(&clauses.iter().filter_map(stem).collect::<Vec<_>>(), Strength::Weak);
        }
        add(&clauses, Strength::Described);
        phrases
    }
}

pub(super) fn is_rate(name: &str, description: &str, packs: &Packs) -> bool {
    [name, description].iter().any(|text| text.contains('%') || packs.words("fields.rates").occur_in(text))
}

/// The short phrases of a description that may be printed as captions: `Cash handed over (cash, tunai), if printed`.
pub(super) fn clauses(description: &str, packs: &Packs) -> Vec<String> {
    let mut clauses = Vec::new();
    for part in description.split([',', ';', '(', ')', ':']) {
        let words: Vec<_> = part.split_whitespace().map(|word| word.trim_end_matches('.').to_lowercase()).collect();
        let end = words.iter().position(|word| packs.has("fields.asides", word)).unwrap_or(words.len());
        for clause in words[..end].split(|word| packs.has("fields.breaks", word)) {
            let kept: Vec<_> =
                clause.iter().map(String::as_str).filter(|word| !packs.has("fields.articles", word)).collect();
            if (1..=MAX_CAPTION_WORDS).contains(&kept.len()) {
                clauses.push(kept.join(" "));
            }
        }
    }
    clauses
}

/// `order`, for `order no`.
fn without_number_sign<'t>(caption: &'t str, packs: &Packs) -> Option<&'t str> {
    let (head, last) = caption.rsplit_once(' ')?;
    packs.has("fields.number_signs", last).then_some(head)
}

/// The ways that `caption` is printed: `order no` and `order #` for `order number`, and capitals without their accents.
pub(super) fn spellings(caption: &str, packs: &Packs) -> Vec<String> {
    let mut all = vec![caption.to_owned()];
    if let Some(head) = without_number_sign(caption, packs) {
        all.extend(packs.words("fields.number_signs").iter().map(|sign| format!("{head} {sign}")));
    }
    if !caption.is_ascii() {
        all.push(caption.nfd().filter(|&c| !is_combining_mark(c)).collect());
    }
    all
}
