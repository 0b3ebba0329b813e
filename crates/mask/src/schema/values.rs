//! The keywords that describe one type, and constants.

use std::sync::Arc;

use serde_json::Value;

use super::Lowering;
use super::keywords::{APPLICATOR, ARRAY, BOOLEAN, Fault, INTEGER, Keywords, NULL, NUMBER, OBJECT, STRING};
use crate::algebra::{self, ArrayShape, NodeId, ObjectShape, Property, Scalars, Union};
use crate::error::TooComplex;
use crate::number::{Bound, Decimal, Range};
use crate::text::{self, Dfa, Language, Literals, UNBOUNDED};

impl<'a> Lowering<'a, '_> {
    /// What `type` and the keywords for single types allow.
    pub(super) fn typed(&mut self, keywords: &Keywords<'a>) -> Result<NodeId, Fault> {
        let types = keywords.types()?;
        let constrained = keywords.kinds & (types | if types & INTEGER != 0 { NUMBER } else { 0 });
        if constrained == 0 {
            match self.plain_types.get(&types) {
                Some(&id) => return Ok(id),
                None if types == !APPLICATOR => return Ok(NodeId::ANY),
                None => {}
            }
        }
        let has = |kind| types & kind != 0;
        let mut union = Union::default();
        union.scalars.words |= if has(NULL) { algebra::NULL } else { 0 };
        union.scalars.words |= if has(BOOLEAN) { algebra::TRUE | algebra::FALSE } else { 0 };
        if has(INTEGER) {
            union.scalars.numbers.extend(self.numbers(keywords, !has(NUMBER))?);
        }
        if has(STRING) {
            union.scalars.languages.extend(self.strings(keywords)?);
        }
        if has(ARRAY) {
            let any = self.arena.any.arrays[0].clone();
            union.arrays.extend(if constrained & ARRAY == 0 { Some(any) } else { self.array(keywords)? });
        }
        if has(OBJECT) {
            let any = self.arena.any.objects[0].clone();
            union.objects.extend(if constrained & OBJECT == 0 { Some(any) } else { self.object(keywords)? });
        }
        self.arena.origin = keywords.origin(if keywords.get("multipleOf").is_some() { "multipleOf" } else { "type" });
        let id = self.arena.given(union);
        if constrained == 0 {
            self.plain_types.insert(types, id);
        }
        Ok(id)
    }

    fn numbers(&mut self, keywords: &Keywords<'a>, whole: bool) -> Result<Option<Arc<Range>>, Fault> {
        let all = self.arena.any.scalars.numbers[0].clone();
        if !whole && keywords.kinds & NUMBER == 0 {
            return Ok(Some(all));
        }
        let mut range = Range::clone(&all);
        let ends = [("minimum", "exclusiveMinimum", true), ("maximum", "exclusiveMaximum", false)];
        for (inclusive, exclusive, is_low) in ends {
            // In draft 4 the exclusive keyword is a flag on the other.
            let flag = keywords.get(exclusive).and_then(Value::as_bool);
            let own = if flag.is_none() { keywords.number(exclusive)? } else { None };
            for (value, open) in [(keywords.number(inclusive)?, flag == Some(true)), (own, true)] {
                if let Some(value) = value {
                    range =
                        if is_low { range.above(Bound { value, open }) } else { range.below(Bound { value, open }) };
                }
            }
        }
        for step in whole.then_some(Decimal::ONE).into_iter().chain(keywords.number("multipleOf")?) {
            if step <= Decimal::ZERO {
                return Err(keywords.invalid("multipleOf", "it must be greater than zero"));
            }
            range = self.attempt(keywords.origin("multipleOf"), range.multiples_of(step)).unwrap_or(range);
        }
        Ok((!range.is_empty()).then(|| Arc::new(range)))
    }

    pub(super) fn pattern(&mut self, source: &'a str) -> Result<Option<Arc<Language>>, TooComplex> {
        if let Some(known) = self.patterns.get(source) {
            return known.clone();
        }
        // Each pattern has limits of its own, and together they share the schema's.
        let compiled = self.arena.spend(0).and_then(|()| text::pattern(source));
        let work = compiled
            .as_ref()
            .map_or_else(|cause| text::wasted_work(*cause), |set| set.as_ref().map_or(0, |set| set.dfa().size()));
        self.arena.note(work);
        self.patterns.insert(source, compiled.clone());
        compiled
    }

    fn strings(&mut self, keywords: &Keywords<'a>) -> Result<Option<Arc<Language>>, Fault> {
        let any = self.arena.any_string().clone();
        let mut set = match keywords.bounds("minLength", "maxLength")? {
            (0, UNBOUNDED) => Some(any.clone()),
            (min, max) => Language::new(Dfa::any(), min, max).ok().flatten(),
        };
        let format = keywords.text("format")?.map(|name| text::format(name).map(|known| known.or(Some(any))));
        let pattern = keywords.text("pattern")?.map(|source| self.pattern(source));
        for (keyword, constraint) in [("format", format), ("pattern", pattern)] {
            let (Some(before), Some(constraint)) = (&set, constraint) else { continue };
            let narrowed = constraint.and_then(|other| other.map_or(Ok(None), |other| before.intersect(&other)));
            set = self.attempt(keywords.origin(keyword), narrowed).unwrap_or(set);
        }
        Ok(set)
    }

    pub(super) fn constants(&mut self, values: &[Value], depth: usize) -> Result<NodeId, Fault> {
        if depth > super::MAX_NESTING {
            return Err(Fault::TooDeep);
        }
        let (mut union, mut strings) = (Union::default(), Vec::new());
        for value in values {
            let Scalars { words, numbers, .. } = &mut union.scalars;
            match value {
                Value::Null => *words |= algebra::NULL,
                Value::Bool(truth) => *words |= if *truth { algebra::TRUE } else { algebra::FALSE },
                Value::Number(number) => {
                    numbers.push(Arc::new(self.arena.any.scalars.numbers[0].only(Decimal::from_json(number))));
                }
                Value::String(text) => strings.push(Arc::from(text.as_str())),
                Value::Array(items) => {
                    let prefix = items.iter().map(|item| self.constants(std::slice::from_ref(item), depth + 1));
                    let (prefix, length) = (prefix.collect::<Result<_, _>>()?, items.len() as u32);
                    let shape =
                        ArrayShape { prefix, rest: NodeId::NEVER, min: length, max: length, ..ArrayShape::any() };
                    union.arrays.push(Arc::new(shape));
                }
                Value::Object(members) => {
                    let mut shape = ObjectShape::open(self.arena.any_string());
                    shape.regions[0].value = NodeId::NEVER;
                    for (name, member) in members {
                        let value = self.constants(std::slice::from_ref(member), depth + 1)?;
                        shape.properties.push(Property {
                            name: self.arena.name_id(name),
                            value,
                            required: true,
                            place: None,
                        });
                    }
                    shape.properties.sort_unstable_by_key(|property| property.name);
                    union.objects.push(Arc::new(shape));
                }
            }
        }
        union.scalars.literals = Literals::shared(strings);
        Ok(self.arena.given(union))
    }
}
