//! `unevaluatedProperties` and `unevaluatedItems`.
//!
//! What counts as evaluated depends on which branches pass, so the schema is split into cases. The cases need not
//! exclude each other: one that overlooks a passing branch only asks for more.

use std::sync::Arc;

use serde_json::Value;

use super::keywords::{Fault, Keywords, Site};
use super::{Lowering, MAX_NESTING, REFERENCES};
use crate::algebra::{ArrayShape, NodeId, ObjectShape, Region, Union};
use crate::error::TooComplex;

const MAX_CASES: usize = 256;

/// If a value is in all of `guards`, then these parts of it are evaluated.
#[derive(Clone, Default)]
struct Case<'a> {
    guards: Vec<NodeId>,
    everything: bool,
    names: Vec<&'a str>,
    patterns: Vec<&'a str>,
    leading_items: usize,
    contained: Vec<NodeId>,
}

impl Case<'_> {
    fn and(&self, other: &Self) -> Self {
        Self {
            guards: [&self.guards[..], &other.guards].concat(),
            everything: self.everything || other.everything,
            names: [&self.names[..], &other.names].concat(),
            patterns: [&self.patterns[..], &other.patterns].concat(),
            leading_items: self.leading_items.max(other.leading_items),
            contained: [&self.contained[..], &other.contained].concat(),
        }
    }

    fn evaluates_nothing(&self) -> bool {
        !self.everything && self.names.len() + self.patterns.len() + self.leading_items + self.contained.len() == 0
    }
}

/// Why the cases could not be listed.
enum Stop {
    Fault(Fault),
    TooMany,
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

type Cases<'a> = Result<Vec<Case<'a>>, Stop>;

fn guarded(mut cases: Vec<Case>, guard: NodeId) -> Vec<Case> {
    cases.iter_mut().for_each(|case| case.guards.push(guard));
    cases
}

fn combine<'a>(cases: Vec<Case<'a>>, choices: &[Case<'a>]) -> Cases<'a> {
    if choices.iter().all(Case::evaluates_nothing) {
        return Ok(cases);
    }
    if cases.len() * choices.len() > MAX_CASES {
        return Err(Stop::TooMany);
    }
    Ok(cases.iter().flat_map(|case| choices.iter().map(|choice| case.and(choice))).collect())
}

impl<'a> Lowering<'a, '_> {
    pub(super) fn unevaluated(
        &mut self,
        keywords: &Keywords<'a>,
        keyword: &'static str,
        node: NodeId,
    ) -> Result<NodeId, Fault> {
        let value = self.optional_child(keywords, keyword)?;
        if value == NodeId::ANY {
            return Ok(node);
        }
        let branches = match self.cases(keywords, keyword) {
            // Following references in place is what went deep, and not the document.
            Err(Stop::TooMany | Stop::Fault(Fault::TooDeep)) => Err(TooComplex("it depends on too many branches")),
            Err(Stop::Fault(fault)) => return Err(fault),
            Ok(cases) => {
                self.arena.origin = keywords.origin(keyword);
                cases.into_iter().map(|case| self.branch(case, keyword, node, value)).collect::<Result<Vec<_>, _>>()
            }
        };
        Ok(self.attempt(keywords.origin(keyword), branches).map_or(node, |branches| self.arena.join(branches)))
    }

    fn branch(&mut self, mut case: Case<'a>, keyword: &str, node: NodeId, value: NodeId) -> Result<NodeId, TooComplex> {
        let rest = if case.everything {
            NodeId::ANY
        } else if keyword == "unevaluatedItems" {
            let rest = self.arena.join(case.contained.into_iter().chain([value]));
            let shape = ArrayShape { prefix: vec![NodeId::ANY; case.leading_items], rest, ..ArrayShape::any() };
            self.arena.given(Union { arrays: [Arc::new(shape)].into(), ..Union::clone(&self.arena.any) })
        } else {
            let mut shape = ObjectShape::open(self.arena.any_string());
            self.declare(&mut shape, &case.names, false);
            let mut patterns = Vec::new();
            for source in case.patterns {
                patterns.extend(self.pattern(source)?.map(|names| Region { names, value: NodeId::ANY }));
            }
            shape.regions = self.partition(&patterns, value)?;
            self.if_object(shape)
        };
        case.guards.extend([node, rest]);
        Ok(self.arena.meet(&case.guards, &[]))
    }

    /// The cases of a subschema that applies to the same value.
    fn inner_cases(&mut self, site: Site<'a>, keyword: &'static str) -> Cases<'a> {
        if site.depth > MAX_NESTING || self.arena.spend(64).is_err() {
            return Err(Stop::TooMany);
        }
        let Value::Object(schema) = site.target.schema else { return Ok(vec![Case::default()]) };
        let keywords = Keywords::new(site, schema, self.document.draft);
        match keywords.get(keyword) {
            Some(_) => Ok(vec![Case { everything: true, ..Case::default() }]),
            None => self.cases(&keywords, keyword),
        }
    }

    /// The cases in which `schema` passes.
    fn passing(
        &mut self,
        parent: &Keywords<'a>,
        holder: &'static str,
        schema: &'a Value,
        keyword: &'static str,
    ) -> Cases<'a> {
        let guard = self.child(parent, holder, schema)?;
        Ok(guarded(self.inner_cases(self.inner_site(parent, schema), keyword)?, guard))
    }

    fn own_case(&mut self, keywords: &Keywords<'a>, keyword: &str) -> Result<Case<'a>, Fault> {
        let mut case = Case::default();
        if keyword == "unevaluatedItems" {
            let (tuple, later) = keywords.item_keywords();
            case.everything = keywords.get(later).is_some();
            case.leading_items = keywords.list(tuple)?.map_or(0, <[Value]>::len);
            if let Some(schema) = keywords.get("contains").filter(|_| self.document.draft == super::Draft::V2020) {
                case.contained.push(self.child(keywords, "contains", schema)?);
            }
        } else {
            case.everything = keywords.get("additionalProperties").is_some();
            case.names.extend(keywords.members("properties")?.map(|member| member.0.as_str()));
            case.patterns.extend(keywords.members("patternProperties")?.map(|member| member.0.as_str()));
        }
        Ok(case)
    }

    fn cases(&mut self, keywords: &Keywords<'a>, keyword: &'static str) -> Cases<'a> {
        // An omitted keyword beside this one hides what it would have evaluated.
        let schema = keywords.site.target.schema.as_object().expect("keywords come from an object");
        let keywords = &Keywords::new(keywords.site, schema, self.document.draft);
        let mut cases = vec![self.own_case(keywords, keyword)?];
        for reference in REFERENCES {
            if let Some(target) = self.target(keywords, reference)? {
                let site = Site { target, depth: keywords.site.depth + 4, ..keywords.site };
                cases = combine(cases, &self.inner_cases(site, keyword)?)?;
            }
        }
        for schema in keywords.list("allOf")?.unwrap_or_default() {
            cases = combine(cases, &self.inner_cases(self.inner_site(keywords, schema), keyword)?)?;
        }
        for schema in keywords.list("anyOf")?.unwrap_or_default() {
            let passing = self.passing(keywords, "anyOf", schema, keyword)?;
            cases = combine(cases, &[passing, vec![Case::default()]].concat())?;
        }
        let mut one_of = Vec::new();
        for schema in keywords.list("oneOf")?.unwrap_or_default() {
            one_of.extend(self.passing(keywords, "oneOf", schema, keyword)?);
        }
        cases = combine(cases, &one_of)?;
        if let Some(condition) = keywords.get("if") {
            let mut holds = self.passing(keywords, "if", condition, keyword)?;
            let mut fails = vec![Case::default()];
            for (holder, cases) in [("then", &mut holds), ("else", &mut fails)] {
                if let Some(schema) = keywords.get(holder) {
                    *cases = combine(std::mem::take(cases), &self.passing(keywords, holder, schema, keyword)?)?;
                }
            }
            let condition = self.negated_child(keywords, "if", condition)?;
            holds.extend(guarded(fails, self.arena.not(condition)));
            cases = combine(cases, &holds)?;
        }
        for (name, schema) in keywords.members("dependentSchemas")? {
            let present =
                guarded(self.passing(keywords, "dependentSchemas", schema, keyword)?, self.requiring(&[name]));
            cases = combine(cases, &[present, vec![Case::default()]].concat())?;
        }
        Ok(cases)
    }
}
