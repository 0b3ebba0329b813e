//! Runs every rule of a task on one answer.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rightshape_page::packs::{FieldRole, Packs};
use rightshape_page::print::currency;
use rightshape_page::{Layout, Miss};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value;

use super::captions::roles::Roles;
use super::captions::{Captioned, Captions, Cues, FieldCaptions, Objection, Printed, Strength};
use super::checks::Check;
use super::lists::{List, lists};
use super::places::{Place, places};
use super::relations::{Computed, Relation};
use super::source_set::SourceSet;
use super::transcription::Draft;
use super::validator::Validator;
use super::{Violation, excerpt, rules};
use crate::lists::Copies;
use crate::shape::{Answer, FieldInfo, FieldKind, FieldPath, Locale, Outline, Placeholders, Snag, Types};

const DATE_READS_TWO_WAYS: &str = "reads two ways, day first or month first, and neither another date nor the document's country settles it; \
     set the task's `locale`, or --locale";
pub(crate) const SIGN_OF_SEVERAL_CURRENCIES: &str = "is printed as a sign that several currencies share, and the document's \
     country does not settle it; set the task's `locale`, or --locale";

/// What a task says about one field.
#[derive(Debug, Default)]
pub(crate) struct FieldRules {
    /// The value need not stand in the document.
    pub exempt: bool,
    pub source: Option<String>,
    pub check: Option<Check>,
    pub cues: Option<Cues>,
    /// The role that the task gives it.
    pub role: Option<&'static FieldRole>,
    /// The task says that it has none, whatever its name.
    pub has_no_role: bool,
    /// This currency must be the one that is printed with that amount.
    pub currency_of: Option<FieldPath>,
    /// A printed sign gives this field its code, but other values are not refused.
    pub reads_currency_signs: bool,
}

/// The rules of a task.
pub(crate) struct Linter {
    pub outline: Outline,
    /// The schema's leaf fields.
    pub leaves: Vec<FieldInfo>,
    validator: Validator,
    /// The words by which its fields and its documents are read.
    pub packs: &'static Packs,
    /// Whether the task lists its packs, so that their roles apply to every document.
    pub lists_packs: bool,
    pub roles: Roles,
    pub fields: FxHashMap<FieldPath, FieldRules>,
    pub sources: BTreeMap<String, Arc<SourceSet>>,
    /// In the order that they depend on each other.
    pub computed: Vec<Computed>,
    pub relations: Vec<Relation>,
    pub lists: Vec<List>,
    /// The numbers outside lists that are wanted without their sign.
    pub unsigned: Vec<FieldPath>,
    pub captions: Captions,
    pub placeholders: Placeholders,
    /// With a bare schema and no document, nothing says that a string must have content.
    pub is_bare_schema: bool,
    /// `{}` is an answer, as it is for the arguments of a tool.
    pub may_be_empty: bool,
}

/// What an answer is checked against.
pub(crate) struct Subject<'a> {
    pub layout: Layout<'a>,
    /// Whether values must stand in the layout.
    grounds: bool,
    captions: OnceCell<Printed>,
    pub copies: Copies,
    /// Whether its answer is to be scored, so that its own labels among the examples must not give it.
    pub is_scored: bool,
    pub locale: Locale,
    /// The task's source sets, with the request's laid over them.
    pub sources: BTreeMap<&'a str, Arc<SourceSet>>,
}

impl<'a> Subject<'a> {
    /// The document, if there is one that values must stand in.
    pub fn document(&self) -> Option<&Layout<'a>> {
        self.grounds.then_some(&self.layout)
    }
}

/// The outcome of the check.
pub(crate) struct Findings {
    /// The answer with its computed fields.
    pub value: Value,
    pub violations: Vec<Violation>,
    /// Every scalar by JSON Pointer, with where the document holds it, in bytes.
    pub places: Vec<(String, Option<Range<usize>>)>,
}

impl Linter {
    pub fn new(schema: &Value) -> Result<Self, String> {
        let validator = Validator::new(schema)?;
        let outline = Outline::new(schema);
        Ok(Self {
            leaves: outline.leaf_fields(),
            outline,
            validator,
            packs: Packs::ready(),
            lists_packs: false,
            roles: Roles::default(),
            fields: FxHashMap::default(),
            sources: BTreeMap::new(),
            computed: Vec::new(),
            relations: Vec::new(),
            lists: Vec::new(),
            unsigned: Vec::new(),
            captions: Captions::default(),
            placeholders: Placeholders::default(),
            is_bare_schema: false,
            may_be_empty: false,
        })
    }

    /// Works out the roles, the lists and the captions, once the fields have their rules.
    pub fn survey(&mut self) {
        self.roles = Roles::new(self);
        self.lists = lists(self);
        let is_unsigned = |field: &&FieldInfo| {
            let description = self.outline[field.shape].description.as_deref().unwrap_or("").to_lowercase();
            let says = |list| self.packs.words(list).iter().any(|words| description.contains(words));
            field.kind == FieldKind::Number && !field.in_list && says("fields.unsigned") && !says("fields.signed")
        };
        self.unsigned = self.leaves.iter().filter(is_unsigned).map(|field| field.path.clone()).collect();
        self.roles.shape_lists(&mut self.lists);
        self.captions = Captions::new(self);
    }

    pub fn subject<'a>(
        &'a self,
        layout: Layout<'a>,
        grounds: bool,
        context: &'a BTreeMap<String, Vec<String>>,
    ) -> Subject<'a> {
        let own = self.sources.iter().map(|(name, set)| (name.as_str(), set.clone()));
        let requested = context.iter().map(|(name, ids)| (name.as_str(), Arc::new(SourceSet::of_ids(ids))));
        Subject {
            locale: layout.locale,
            grounds: grounds && !layout.text.is_empty(),
            layout,
            captions: OnceCell::new(),
            copies: Copies::default(),
            is_scored: false,
            sources: own.chain(requested).collect(),
        }
    }

    pub fn is_computed(&self, path: &FieldPath) -> bool {
        self.computed.iter().any(|field| path.0.split_last() == Some((&field.name, &field.parent.0[..])))
    }

    /// Whether a number, date or free string at `path` must stand in the document.
    pub fn needs_grounding(&self, path: &FieldPath) -> bool {
        !self.is_computed(path) && !self.fields.iter().any(|(other, rules)| rules.exempt && path.starts_with(other))
    }

    /// The source set of a field: the one that the task names, or else the request's set of the field's own name.
    pub fn source_name<'a>(&'a self, path: &'a FieldPath, subject: &Subject<'_>) -> Option<&'a str> {
        let named = self.fields.get(path).and_then(|rules| rules.source.as_deref());
        named.or_else(|| path.0.last().map(String::as_str).filter(|name| subject.sources.contains_key(name)))
    }

    /// Whether any field is checked against the set `name`.
    pub fn uses_source(&self, name: &str) -> bool {
        self.fields.values().any(|rules| rules.source.as_deref() == Some(name))
            || self.leaves.iter().any(|field| field.path.0.last().is_some_and(|last| last == name))
    }

    /// The values that the document prints under the captions of the field at `path`, or of its look-alikes.
    pub fn captioned(&self, path: &FieldPath, subject: &Subject<'_>) -> Vec<Captioned> {
        self.captions.read(path, &subject.layout, self.printed_captions(subject))
    }

    /// What is known of the field at `path` on this document. It has a role only where that is in force.
    pub fn captions_of(&self, path: &FieldPath, subject: &Subject<'_>) -> Option<&FieldCaptions> {
        self.captions.field_on(path, self.printed_captions(subject))
    }

    fn printed_captions<'s>(&self, subject: &'s Subject<'_>) -> &'s Printed {
        subject.captions.get_or_init(|| self.captions.find(&subject.layout))
    }

    pub fn draft<'a>(&'a self, text: &'a str, locale: Locale) -> Draft<'a> {
        Draft::new(text, locale, self.leaves.iter().flat_map(|field| &field.path.0).map(String::as_str))
    }

    /// The values of a reshaped answer that its draft does not give.
    pub fn alterations(&self, transcript: &Value, draft: &Draft<'_>) -> Vec<Violation> {
        let asked = self.leaves.iter().filter(|field| !self.is_computed(&field.path));
        let pointer = |field: &FieldInfo| if field.in_list { String::new() } else { field.path.pointer() };
        let names: Vec<_> = asked.filter_map(|field| Some((field.path.0.last()?.clone(), pointer(field)))).collect();
        draft.violations(&places(transcript, &self.outline), &names)
    }

    /// Replaces the signs in currency fields with their codes.
    pub fn with_currency_codes(&self, mut value: Value, subject: &Subject<'_>) -> Value {
        let no_document = Layout::new("", subject.locale);
        for (path, _) in
            self.fields.iter().filter(|(_, rules)| rules.check == Some(Check::Currency) || rules.reads_currency_signs)
        {
            let code = |(pointer, sign): (String, &Value)| {
                let upper = sign.as_str()?.to_ascii_uppercase();
                let code = subject
                    .document()
                    .unwrap_or(&no_document)
                    .currency_of(sign.as_str()?)
                    .or_else(|| self.only_choice(path, sign.as_str()?));
                Some((pointer, if currency::is_code(&upper) { upper } else { code?.to_owned() }))
            };
            for (pointer, code) in path.select(&value, "").into_iter().filter_map(code).collect::<Vec<_>>() {
                value.pointer_mut(&pointer).into_iter().for_each(|sign| *sign = code.as_str().into());
            }
        }
        value
    }

    /// The currency that `sign` stands for, if the enum at `path` allows only one of those that share it.
    fn only_choice(&self, path: &FieldPath, sign: &str) -> Option<&str> {
        let (sign, field) = (currency::sign(sign)?, self.leaves.iter().find(|field| field.path == *path)?);
        let mut codes =
            self.outline[field.shape].choices().filter_map(Value::as_str).filter(|code| sign.may_mean(code));
        let only = codes.next()?;
        codes.next().is_none().then_some(only)
    }

    /// `value` as the field at `path` wants it: without its sign, if it says so.
    pub fn as_wanted(&self, path: &FieldPath, value: Value) -> Value {
        let is_negative = value.as_f64().is_some_and(|number| number < 0.0);
        if is_negative && self.unsigned.contains(path) { negated(&value) } else { value }
    }

    /// The schema's part of the check.
    pub fn validate(&self, value: &Value) -> Vec<Violation> {
        self.validator.violations(value)
    }

    pub fn check(&self, answer: &Answer, subject: &Subject<'_>) -> Findings {
        let mut value = self.with_currency_codes(answer.value.clone(), subject);
        for path in &self.unsigned {
            value.pointer_mut(&path.pointer()).into_iter().for_each(|own| *own = self.as_wanted(path, own.take()));
        }
        self.computed.iter().for_each(|field| field.apply(&mut value, subject.document()));
        let places = places(&value, &self.outline);

        // A value that is hollow or unreadable gets that one violation, and no others that follow from it.
        let mut violations: Vec<_> =
            answer.snags.iter().map(|(pointer, snag)| snag_violation(pointer, *snag, &value)).collect();
        violations.extend(places.iter().filter_map(|place| self.hollow(place, subject)));
        violations.extend(self.empty_answer(&answer.value).filter(|_| violations.is_empty()));
        let mut settled = FxHashSet::default();
        violations.retain(|violation| settled.insert(violation.field.clone()));
        violations.extend(
            self.validator.violations(&value).into_iter().filter(|violation| !settled.contains(&violation.field)),
        );

        let mut tabled = self.check_tables(&answer.value, subject);
        let mut found = Vec::new();
        let mut row_start = 0;
        for place in &places {
            let Some(value) = place.value else { continue };
            let is_checkable = !settled.contains(&place.pointer) && place.shape.allows(Types::of(value));
            let mut range = None;
            if is_checkable && (value.is_number() || value.is_string()) {
                let mut report = |rule, message: &str| {
                    violations.push(Violation::new(
                        rule,
                        &place.pointer,
                        format!("{} {message}", excerpt(&value.to_string())),
                    ));
                };
                self.check_membership(place, value, subject, &mut report);
                let from = if place.in_list { row_start } else { 0 };
                range = tabled
                    .places
                    .remove(&place.pointer)
                    .or_else(|| self.ground(place, value, subject, from, &mut report));
                row_start = range.as_ref().filter(|_| place.in_list).map_or(row_start, |range| range.end);
            }
            found.push((place.pointer.clone(), range));
        }
        violations.extend(self.foreign_currencies(&value, subject, &violations));
        violations.append(&mut tabled.violations);
        let untabled = self.lists.iter().filter(|list| !tabled.lists.contains(&&list.path));
        let seated: FxHashMap<_, _> =
            untabled.flat_map(|list| self.check_rows(list, &answer.value, subject, &mut violations)).collect();
        for (pointer, range) in &mut found {
            *range = seated.get(pointer).cloned().or(range.take());
        }
        self.relations.iter().for_each(|relation| relation.check(&value, subject.document(), &mut violations));
        let misplaced = |pointer| Violation::new(rules::UNREADABLE, pointer, "is misnamed or wrongly nested");
        violations.extend(answer.misplaced.iter().map(misplaced));
        Findings { value, violations, places: found }
    }

    /// An object with none of the schema's keys says nothing, even where each of them is optional.
    fn empty_answer(&self, answer: &Value) -> Option<Violation> {
        let root = &self.outline[self.outline.root];
        let (members, declared) = (answer.as_object()?, root.properties());
        let takes_any_keys = root.variants_of(Types::OBJECT).any(|object| object.properties.is_empty());
        let is_empty =
            !takes_any_keys && !declared.is_empty() && !declared.iter().any(|field| members.contains_key(&field.name));
        (is_empty && !self.may_be_empty)
            .then(|| Violation::new(rules::HOLLOW_FIELD, "", "the answer has none of the schema's fields"))
    }

    fn foreign_currencies(&self, answer: &Value, subject: &Subject<'_>, found: &[Violation]) -> Vec<Violation> {
        let check = |field: &FieldInfo| {
            let amount = self.fields.get(&field.path)?.currency_of.as_ref()?;
            let pointer = field.path.pointer();
            let code =
                answer.pointer(&pointer)?.as_str().filter(|_| found.iter().all(|other| other.field != pointer))?;
            let is_named = |own: &Captioned| own.strength > Strength::Doubtful && own.print.holds(&code.into());
            if self.captioned(&field.path, subject).iter().any(is_named) {
                return None;
            }
            let printed = subject.document()?.currencies_beside(answer.pointer(&amount.pointer()));
            let message = format!("\"{code}\" is not the one currency that the document prints with `{amount}`");
            let is_other =
                |other: &&str| *other != code && !currency::sign(other).is_some_and(|sign| sign.may_mean(code));
            printed.iter().any(is_other).then(|| Violation::new(rules::UNCUED, pointer, message))
        };
        self.leaves.iter().filter_map(check).collect()
    }

    fn hollow(&self, place: &Place<'_>, subject: &Subject<'_>) -> Option<Violation> {
        let message = match place.value {
            _ if !place.required || place.is_choice() => return None,
            None if self.is_computed(&place.path) => "cannot be worked out from the other fields",
            None => "is missing",
            Some(Value::Null)
                if !place.shape.allows(Types::NULL) || place.shape.variants.iter().any(|v| v.types == Types::ALL) =>
            {
                "is null"
            }
            Some(Value::String(text)) if text.is_empty() && self.is_bare_schema && subject.document().is_none() => {
                return None;
            }
            Some(Value::String(text)) if self.placeholders.contains(text) => "is blank or a placeholder",
            _ => return None,
        };
        Some(Violation::new(rules::HOLLOW_FIELD, &place.pointer, format!("the required field {message}")))
    }

    fn check_membership(
        &self,
        place: &Place<'_>,
        value: &Value,
        subject: &Subject<'_>,
        report: &mut impl FnMut(&'static str, &str),
    ) {
        if let Some(name) = self.source_name(&place.path, subject) {
            match subject.sources.get(name) {
                Some(set) if set.contains(&id_of(value)) => {}
                Some(_) => report(rules::UNKNOWN_REFERENCE, &format!("is not in the source set `{name}`")),
                None => report(
                    rules::UNKNOWN_REFERENCE,
                    &format!("cannot be checked: the request's `context` has no set `{name}`"),
                ),
            }
        }
        let Some(check) = self.fields.get(&place.path).and_then(|rules| rules.check) else { return };
        // Grounding says why a sign got no code.
        let is_grounded = subject.document().is_some() && self.needs_grounding(&place.path);
        let is_open_sign = check == Check::Currency && is_grounded && value.as_str().and_then(currency::sign).is_some();
        if !is_open_sign && !check.passes(&id_of(value)) {
            report(check.name(), &format!("is not {}", check.expectation()));
        }
    }

    fn ground(
        &self,
        place: &Place<'_>,
        value: &Value,
        subject: &Subject<'_>,
        from: usize,
        report: &mut impl FnMut(&'static str, &str),
    ) -> Option<Range<usize>> {
        let is_blank = value.as_str().is_some_and(|text| text.trim().is_empty());
        let document =
            subject.document().filter(|_| !is_blank && !place.is_choice() && self.needs_grounding(&place.path))?;
        let found = self.look_up(&place.path, value, document, subject, from);
        match found {
            Err(Miss::Absent) => report(rules::UNGROUNDED, "does not stand in the document"),
            Err(Miss::DateReadsTwoWays) => {
                report(rules::AMBIGUOUS, &format!("is printed as a date that {DATE_READS_TWO_WAYS}"))
            }
            Err(Miss::SignOfSeveralCurrencies) => report(rules::AMBIGUOUS, SIGN_OF_SEVERAL_CURRENCIES),
            Ok(_) if place.in_list => {}
            Ok(_) => {
                if let Some(Objection::IsOther(reason)) = self.objection(&place.path, value, subject) {
                    report(rules::UNCUED, reason);
                }
            }
        }
        found.ok()
    }

    /// Where the document prints `value`, for the field at `path`.
    pub fn find(&self, path: &FieldPath, value: &Value, subject: &Subject<'_>) -> Option<Range<usize>> {
        self.look_up(path, value, subject.document()?, subject, 0).ok()
    }

    fn look_up(
        &self,
        path: &FieldPath,
        value: &Value,
        document: &Layout<'_>,
        subject: &Subject<'_>,
        from: usize,
    ) -> Result<Range<usize>, Miss> {
        let rules = self.fields.get(path);
        let by_name = || {
            let set = subject.sources.get(self.source_name(path, subject)?)?;
            document.find_text(set.name(&id_of(value))?, from)
        };
        match value.as_str() {
            Some(code) if rules.is_some_and(|rules| rules.check == Some(Check::Currency)) => {
                document.find_currency(code)
            }
            Some(code) if rules.is_some_and(|rules| rules.reads_currency_signs) => match document.find_currency(code) {
                Err(Miss::Absent) => document.find(value, from),
                found => found,
            },
            None if self.unsigned.contains(path) => {
                document.find(value, from).or_else(|_| document.find(&negated(value), from))
            }
            _ => document.find(value, from).or_else(|miss| by_name().ok_or(miss)),
        }
    }

    /// What the document's captions have against `value` for the field at `path`.
    pub fn objection(&self, path: &FieldPath, value: &Value, subject: &Subject<'_>) -> Option<Objection> {
        self.captions.check(path, value, &subject.layout, self.printed_captions(subject)).err()
    }
}

fn negated(number: &Value) -> Value {
    number.as_i64().map_or_else(|| (-number.as_f64().unwrap_or_default()).into(), |whole| whole.saturating_neg().into())
}

/// A string or number as source sets hold it.
pub(crate) fn id_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn snag_violation(pointer: &str, snag: Snag, answer: &Value) -> Violation {
    let (rule, problem) = match snag {
        Snag::NumberReadsTwoWays => (
            rules::AMBIGUOUS,
            "reads two ways, with a decimal or a grouping mark; set the task's `locale`, or --locale",
        ),
        Snag::DateReadsTwoWays => (rules::AMBIGUOUS, DATE_READS_TWO_WAYS),
        Snag::TooManyDigits => {
            (rules::OUT_OF_RANGE, "has more digits than a JSON number holds exactly; make the field a string")
        }
        Snag::NotAValue => (rules::HOLLOW_FIELD, "is not a value"),
    };
    let value = answer.pointer(pointer).map(Value::to_string).unwrap_or_default();
    Violation::new(rule, pointer, format!("{} {problem}", excerpt(&value)))
}
