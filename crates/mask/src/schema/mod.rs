//! Lowers JSON Schema to nodes of the algebra. This file has the keywords that combine schemas.

mod containers;
mod keywords;
mod unevaluated;
mod values;

use std::sync::Arc;

pub(super) use keywords::Fault;
use keywords::{APPLICATOR, Keywords, Site};
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::algebra::{Arena, Failure, NodeId, Origin};
use super::error::TooComplex;
use super::text::Language;
pub(super) use crate::references::Document;
use crate::references::{Draft, Target, Unresolved, address};

const MAX_NESTING: usize = 128;
const REFERENCES: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];

/// What relaxed mode leaves to the validator.
#[derive(Default)]
pub(super) struct Omissions {
    /// Single keywords, with the reason for each.
    pub chosen: FxHashMap<Origin, TooComplex>,
    /// Keywords to leave out wherever they stand.
    pub everywhere: Vec<&'static str>,
}

pub(super) struct Lowered {
    pub arena: Arena,
    pub root: NodeId,
    /// Keywords that proved unsupported. Unless this is empty, the nodes are not to be used.
    pub failures: Vec<Failure>,
    /// The omitted keywords that were met, in order.
    pub omitted: Vec<Origin>,
}

pub(super) fn lower(document: &Document, omissions: &Omissions) -> Result<Lowered, Fault> {
    let mut lowering = Lowering {
        arena: Arena::new(document.draft == Draft::V4),
        document,
        omissions,
        lowered: FxHashMap::default(),
        pending: Vec::new(),
        plain_types: FxHashMap::default(),
        patterns: FxHashMap::default(),
        property_lists: 0,
        failures: Vec::new(),
        omitted: Vec::new(),
    };
    let target = Target { schema: document.root, resource: document.root };
    let root = lowering.deferred(target, false, Origin { schema: address(document.root), keyword: "$schema" });
    while let Some((placeholder, site, origin)) = lowering.pending.pop() {
        let meaning = lowering.schema(site, origin)?;
        lowering.arena.define(placeholder, meaning);
    }
    let Lowering { arena, failures, omitted, .. } = lowering;
    Ok(Lowered { arena, root, failures, omitted })
}

struct Lowering<'a, 'b> {
    arena: Arena,
    document: &'b Document<'a>,
    omissions: &'b Omissions,
    lowered: FxHashMap<(usize, bool), NodeId>,
    /// The targets of references. Lowering them later keeps recursion as shallow as the document.
    pending: Vec<(NodeId, Site<'a>, Origin)>,
    plain_types: FxHashMap<u8, NodeId>,
    patterns: FxHashMap<&'a str, Result<Option<Arc<Language>>, TooComplex>>,
    property_lists: u32,
    failures: Vec<Failure>,
    omitted: Vec<Origin>,
}

impl<'a> Lowering<'a, '_> {
    /// Notes a failure and goes on, so that one pass finds them all.
    fn attempt<T>(&mut self, origin: Origin, result: Result<T, TooComplex>) -> Option<T> {
        result.map_err(|cause| self.failures.push(Failure::new(origin, cause))).ok()
    }

    fn deferred(&mut self, target: Target<'a>, negated: bool, origin: Origin) -> NodeId {
        *self.lowered.entry((address(target.schema), negated)).or_insert_with(|| {
            self.arena.origin = origin;
            let placeholder = self.arena.placeholder();
            self.pending.push((placeholder, Site { target, negated, depth: 0 }, origin));
            placeholder
        })
    }

    fn inner_site(&self, parent: &Keywords<'a>, schema: &'a Value) -> Site<'a> {
        Site {
            target: self.document.enter(schema, parent.site.target.resource),
            depth: parent.site.depth + 1,
            ..parent.site
        }
    }

    fn inline(&mut self, site: Site<'a>, origin: Origin) -> Result<NodeId, Fault> {
        let key = (address(site.target.schema), site.negated);
        let id = match self.lowered.get(&key) {
            Some(&id) => id,
            None => self.schema(site, origin)?,
        };
        self.lowered.insert(key, id);
        self.arena.origin = origin;
        Ok(id)
    }

    fn child(&mut self, parent: &Keywords<'a>, keyword: &'static str, schema: &'a Value) -> Result<NodeId, Fault> {
        self.inline(self.inner_site(parent, schema), parent.origin(keyword))
    }

    /// A child whose complement is wanted. With nothing omitted, it is the same node either way.
    fn negated_child(
        &mut self,
        parent: &Keywords<'a>,
        keyword: &'static str,
        schema: &'a Value,
    ) -> Result<NodeId, Fault> {
        let exact = self.omissions.chosen.is_empty() && self.omissions.everywhere.is_empty();
        let site = Site { negated: !exact && !parent.site.negated, ..self.inner_site(parent, schema) };
        self.inline(site, parent.origin(keyword))
    }

    fn optional_child(&mut self, parent: &Keywords<'a>, keyword: &'static str) -> Result<NodeId, Fault> {
        parent.get(keyword).map_or(Ok(NodeId::ANY), |schema| self.child(parent, keyword, schema))
    }

    fn children(&mut self, parent: &Keywords<'a>, keyword: &'static str) -> Result<Vec<NodeId>, Fault> {
        parent.list(keyword)?.unwrap_or_default().iter().map(|schema| self.child(parent, keyword, schema)).collect()
    }

    fn is_omitted(&self, origin: Origin) -> bool {
        self.omissions.chosen.contains_key(&origin) || self.omissions.everywhere.contains(&origin.keyword)
    }

    fn schema(&mut self, site: Site<'a>, holder: Origin) -> Result<NodeId, Fault> {
        let mut keywords = match site.target.schema {
            _ if site.depth > MAX_NESTING => return Err(Fault::TooDeep),
            Value::Bool(true) => return Ok(NodeId::ANY),
            Value::Bool(false) => return Ok(NodeId::NEVER),
            Value::Object(schema) => Keywords::new(site, schema, self.document.draft),
            _ => return Err(Fault::Invalid(holder, "a schema must be an object or a boolean".into())),
        };
        let one_of = keywords.list("oneOf")?;
        let had_patterns = keywords.get("patternProperties").is_some();
        let omits = keywords.remove(|keyword| {
            let origin = Origin { schema: address(site.target.schema), keyword };
            self.is_omitted(origin).then(|| self.omitted.push(origin)).is_some()
        });
        if omits && site.negated {
            return Ok(NodeId::NEVER);
        }
        if had_patterns && keywords.get("patternProperties").is_none() {
            keywords.remove(|keyword| keyword == "additionalProperties");
        }
        let mut node = self.typed(&keywords)?;
        if keywords.kinds & APPLICATOR != 0 {
            node = self.applicators(&keywords, node)?;
        }
        // An omitted `oneOf` still narrows the mask as an `anyOf`, unless those are omitted too.
        if let Some(options) = one_of.filter(|_| keywords.get("oneOf").is_none())
            && !self.omissions.everywhere.contains(&"anyOf")
        {
            let options = options.iter().map(|option| self.child(&keywords, "oneOf", option));
            let options = options.collect::<Result<Vec<_>, _>>()?;
            let any_of = self.arena.join(options);
            node = self.arena.both(node, any_of);
        }
        Ok(node)
    }

    /// Narrows `node` by each applicator. Those that negate come last: the narrower the set, the fewer its pieces.
    fn applicators(&mut self, keywords: &Keywords<'a>, node: NodeId) -> Result<NodeId, Fault> {
        let mut parts = vec![node];
        for keyword in ["const", "enum"] {
            let values = if keyword == "enum" {
                keywords.list(keyword)?
            } else {
                keywords.get(keyword).map(std::slice::from_ref)
            };
            if let Some(values) = values {
                self.arena.origin = keywords.origin(keyword);
                parts.push(self.constants(values, keywords.site.depth)?);
            }
        }
        for keyword in REFERENCES {
            if let Some(target) = self.target(keywords, keyword)? {
                self.arena.origin = keywords.origin(keyword);
                parts.push(self.deferred(target, keywords.site.negated, keywords.origin(keyword)));
            }
        }
        if keywords.get("anyOf").is_some() {
            let options = self.children(keywords, "anyOf")?;
            parts.push(self.arena.join(options));
        }
        parts.extend(self.children(keywords, "allOf")?);
        for keyword in ["dependencies", "dependentRequired", "dependentSchemas"] {
            for (name, consequence) in keywords.members(keyword)? {
                let (absent, present) = self.dependency(keywords, keyword, name, consequence)?;
                parts.push(self.arena.join([absent, present]));
            }
        }
        let unwanted = keywords.get("not").map(|schema| self.negated_child(keywords, "not", schema)).transpose()?;
        let mut node = self.arena.meet(&parts, unwanted.as_slice());

        if let Some(condition) = keywords.get("if").filter(|_| keywords.get("then").or(keywords.get("else")).is_some())
        {
            let (then, otherwise) = (self.optional_child(keywords, "then")?, self.optional_child(keywords, "else")?);
            let (holds, fails) =
                (self.child(keywords, "if", condition)?, self.negated_child(keywords, "if", condition)?);
            let branches = [self.arena.meet(&[node, holds, then], &[]), self.arena.meet(&[node, otherwise], &[fails])];
            node = self.arena.join(branches);
        }
        if let Some(options) = keywords.list("oneOf")? {
            node = self.one_of(keywords, options, node)?;
        }
        for keyword in ["unevaluatedProperties", "unevaluatedItems"] {
            if keywords.get(keyword).is_some() {
                node = self.unevaluated(keywords, keyword, node)?;
            }
        }
        Ok(node)
    }

    fn one_of(&mut self, keywords: &Keywords<'a>, options: &'a [Value], within: NodeId) -> Result<NodeId, Fault> {
        let rivals = options.iter().map(|option| self.negated_child(keywords, "oneOf", option));
        let rivals = rivals.collect::<Result<Vec<_>, _>>()?;
        let options = self.children(keywords, "oneOf")?;
        self.arena.origin = keywords.origin("oneOf");
        // A long list of titled constants is common, and needs no comparison of each with each.
        if options == rivals && self.arena.are_distinct_constants(&options) {
            let any_of = self.arena.join(options);
            return Ok(self.arena.both(within, any_of));
        }
        let mut branches = Vec::new();
        for (index, &option) in options.iter().enumerate() {
            let affordable = self.arena.spend(0);
            if self.attempt(keywords.origin("oneOf"), affordable).is_none() {
                break;
            }
            branches.push(self.arena.meet(&[within, option], &[&rivals[..index], &rivals[index + 1..]].concat()));
        }
        Ok(self.arena.join(branches))
    }

    /// The values without `name`, and the objects with it that meet the consequence.
    fn dependency(
        &mut self,
        keywords: &Keywords<'a>,
        keyword: &'static str,
        name: &str,
        consequence: &'a Value,
    ) -> Result<(NodeId, NodeId), Fault> {
        self.arena.origin = keywords.origin(keyword);
        let mut names = vec![name];
        let schema = match consequence {
            Value::Array(others) => {
                for other in others {
                    names.push(other.as_str().ok_or_else(|| keywords.invalid(keyword, "it must list property names"))?);
                }
                NodeId::ANY
            }
            schema => self.child(keywords, keyword, schema)?,
        };
        let (absent, present) = (self.lacking(name), self.requiring(&names));
        Ok((absent, self.arena.both(present, schema)))
    }

    fn target(&mut self, keywords: &Keywords<'a>, keyword: &'static str) -> Result<Option<Target<'a>>, Fault> {
        let Some(reference) = keywords.text(keyword)? else { return Ok(None) };
        let resolve = if keyword == "$ref" { Document::resolve } else { Document::resolve_dynamic };
        let cause = match resolve(self.document, reference, keywords.site.target.resource) {
            Ok(target) => return Ok(Some(target)),
            Err(Unresolved::Dangling) => return Err(keywords.invalid(keyword, format!("nothing is at `{reference}`"))),
            Err(Unresolved::Remote) => {
                let reason = format!("`{reference}` is another document, and none is fetched; copy it into `$defs`");
                return Err(keywords.invalid(keyword, reason));
            }
            Err(Unresolved::MetaSchema) => "it refers to a meta-schema",
            Err(Unresolved::Dynamic) => "its target depends on the path to it",
        };
        Ok(self.attempt(keywords.origin(keyword), Err(TooComplex(cause))))
    }
}
