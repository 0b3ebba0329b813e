//! Sets of JSON values, closed under union, intersection and difference.
//!
//! A node is an expression over other nodes. Resolving it gives a [`Union`] of typed shapes whose children are nodes
//! again, so recursion unfolds one level at a time. Equal expressions share a node, which is what makes it end.

mod arrays;
mod objects;
mod scalars;
mod unions;

use std::sync::Arc;

pub(super) use arrays::{ArrayShape, Contains};
pub(super) use objects::{ObjectShape, Place, Property, Region};
use rustc_hash::FxHashMap;
pub(super) use scalars::{FALSE, NULL, Scalars, TRUE, WORDS};
use smallvec::{SmallVec, smallvec};

use super::error::TooComplex;
use super::number::Range;
use super::text::Language;

const MAX_WORK: usize = 6_000_000;
const MAX_DEPTH: usize = 200;
const TOO_MANY_ALTERNATIVES: TooComplex = TooComplex("it expands into too many alternatives");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct NodeId(u32);

impl NodeId {
    pub const ANY: Self = Self(0);
    pub const NEVER: Self = Self(1);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct NameId(u32);

/// The keyword to blame for a node: the address of its subschema, and its name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Origin {
    pub schema: usize,
    pub keyword: &'static str,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Union {
    pub scalars: Scalars,
    pub arrays: SmallVec<[Arc<ArrayShape>; 1]>,
    pub objects: SmallVec<[Arc<ObjectShape>; 1]>,
}

impl Union {
    fn is_constants(&self) -> bool {
        let Scalars { words, numbers, languages, .. } = &self.scalars;
        (*words, languages.len(), self.arrays.len(), self.objects.len()) == (0, 0, 0, 0)
            && numbers.iter().all(|range| range.single().is_some())
    }

    fn is_empty(&self) -> bool {
        self.scalars.is_empty() && self.arrays.is_empty() && self.objects.is_empty()
    }
}

type Nodes = SmallVec<[NodeId; 4]>;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Expression {
    Given,
    Undefined,
    Alias(NodeId),
    Join(Nodes),
    Meet { all: Nodes, none: Nodes },
}

enum Progress {
    Waiting,
    Busy,
    Done(Arc<Union>),
    Failed(Failure),
}

struct Node {
    expression: Expression,
    progress: Progress,
    origin: Origin,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Failure {
    pub origin: Origin,
    pub cause: TooComplex,
    /// The node may yet resolve, once those that are under way have.
    transient: bool,
}

impl Failure {
    pub fn new(origin: Origin, cause: TooComplex) -> Self {
        Self { origin, cause, transient: false }
    }
}

pub(crate) struct Arena {
    nodes: Vec<Node>,
    interned: FxHashMap<Expression, NodeId>,
    names: Vec<Arc<str>>,
    name_ids: FxHashMap<Arc<str>, NameId>,
    known_disjoint: FxHashMap<(NodeId, NodeId), bool>,
    pub any: Arc<Union>,
    /// Given to each new node.
    pub origin: Origin,
    depth: usize,
    work: usize,
}

impl Arena {
    pub fn new(bare_integers: bool) -> Self {
        let strings = Language::any();
        let any = Union {
            arrays: smallvec![Arc::new(ArrayShape::any())],
            objects: smallvec![Arc::new(ObjectShape::open(&strings))],
            scalars: Scalars {
                words: NULL | TRUE | FALSE,
                numbers: smallvec![Arc::new(Range::all(bare_integers))],
                literals: None,
                languages: smallvec![strings],
            },
        };
        let mut arena = Self {
            nodes: Vec::with_capacity(32),
            interned: FxHashMap::default(),
            names: Vec::new(),
            name_ids: FxHashMap::default(),
            known_disjoint: FxHashMap::default(),
            any: Arc::new(any),
            origin: Origin::default(),
            depth: 0,
            work: 0,
        };
        arena.push(Expression::Given, Progress::Done(arena.any.clone()));
        arena.push(Expression::Given, Progress::Done(Arc::default()));
        arena
    }

    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    /// For a node that has resolved, and so is on no cycle of aliases.
    pub fn origin_of(&self, mut id: NodeId) -> Origin {
        while let Expression::Alias(meaning) = self.nodes[id.index()].expression {
            id = meaning;
        }
        self.nodes[id.index()].origin
    }

    pub fn any_string(&self) -> &Arc<Language> {
        &self.any.scalars.languages[0]
    }

    pub fn name_id(&mut self, name: &str) -> NameId {
        if let Some(&id) = self.name_ids.get(name) {
            return id;
        }
        let (id, name) = (NameId(self.names.len() as u32), Arc::<str>::from(name));
        self.names.push(name.clone());
        self.name_ids.insert(name, id);
        id
    }

    pub fn name(&self, id: NameId) -> &Arc<str> {
        &self.names[id.0 as usize]
    }

    fn push(&mut self, expression: Expression, progress: Progress) -> NodeId {
        self.nodes.push(Node { expression, progress, origin: self.origin });
        NodeId(self.nodes.len() as u32 - 1)
    }

    fn intern(&mut self, expression: Expression) -> NodeId {
        if let Some(&id) = self.interned.get(&expression) {
            return id;
        }
        let id = self.push(expression.clone(), Progress::Waiting);
        self.interned.insert(expression, id);
        id
    }

    pub fn given(&mut self, union: Union) -> NodeId {
        if union.is_empty() { NodeId::NEVER } else { self.push(Expression::Given, Progress::Done(Arc::new(union))) }
    }

    /// A node whose meaning comes later, from [`define`](Self::define).
    pub fn placeholder(&mut self) -> NodeId {
        self.push(Expression::Undefined, Progress::Waiting)
    }

    pub fn define(&mut self, placeholder: NodeId, meaning: NodeId) {
        self.nodes[placeholder.index()].expression = Expression::Alias(meaning);
    }

    /// A placeholder without which `id` cannot resolve.
    pub fn first_undefined(&self, id: NodeId) -> Option<NodeId> {
        let (mut pending, mut met) = (vec![id], rustc_hash::FxHashSet::default());
        while let Some(id) = pending.pop() {
            match &self.nodes[id.index()].expression {
                _ if !met.insert(id) => {}
                Expression::Given => {}
                Expression::Undefined => return Some(id),
                Expression::Alias(meaning) => pending.push(*meaning),
                Expression::Join(options) => pending.extend(options),
                Expression::Meet { all, none } => pending.extend(all.iter().chain(none)),
            }
        }
        None
    }

    /// Whether each node is a few strings or numbers, and no two share one.
    pub fn are_distinct_constants(&self, ids: &[NodeId]) -> bool {
        let (mut strings, mut numbers) = (rustc_hash::FxHashSet::default(), std::collections::BTreeSet::new());
        ids.iter().all(|&id| {
            let parts = match &self.nodes[id.index()].expression {
                Expression::Meet { all, none } if none.is_empty() => &all[..],
                _ => &[id],
            };
            let constants = parts.iter().find_map(|part| match &self.nodes[part.index()].progress {
                Progress::Done(union) if union.is_constants() => Some(&union.scalars),
                _ => None,
            });
            constants.is_some_and(|set| {
                set.literal_values().iter().all(|text| strings.insert(text.clone()))
                    && set.numbers.iter().all(|range| numbers.insert(range.single()))
            })
        })
    }

    pub fn join(&mut self, options: impl IntoIterator<Item = NodeId>) -> NodeId {
        let mut options: Nodes = options.into_iter().filter(|&option| option != NodeId::NEVER).collect();
        options.sort_unstable();
        options.dedup();
        match options[..] {
            [] => NodeId::NEVER,
            [only] | [only @ NodeId::ANY, ..] => only,
            _ => self.intern(Expression::Join(options)),
        }
    }

    /// The values in all of `wanted` and in none of `unwanted`.
    pub fn meet(&mut self, wanted: &[NodeId], unwanted: &[NodeId]) -> NodeId {
        let (mut all, mut none) = (Nodes::new(), Nodes::new());
        for &id in wanted {
            match &self.nodes[id.index()].expression {
                Expression::Meet { all: inner, none: excluded } => {
                    all.extend_from_slice(inner);
                    none.extend_from_slice(excluded);
                }
                _ => all.push(id),
            }
        }
        for &id in unwanted {
            match &self.nodes[id.index()].expression {
                Expression::Meet { all: inner, none: excluded } if inner.is_empty() && excluded.len() == 1 => {
                    all.push(excluded[0]);
                }
                _ => none.push(id),
            }
        }
        for (list, neutral) in [(&mut all, NodeId::ANY), (&mut none, NodeId::NEVER)] {
            list.retain(|id| *id != neutral);
            list.sort_unstable();
            list.dedup();
        }
        self.work += (all.len() + none.len()) / 4;
        let contradicts = all.iter().chain(wanted).any(|id| none.binary_search(id).is_ok());
        match (&all[..], &none[..]) {
            ([NodeId::NEVER, ..], _) | (_, [NodeId::ANY, ..]) => NodeId::NEVER,
            _ if contradicts => NodeId::NEVER,
            ([], []) => NodeId::ANY,
            ([only], []) => *only,
            _ => self.intern(Expression::Meet { all, none }),
        }
    }

    pub fn both(&mut self, a: NodeId, b: NodeId) -> NodeId {
        match (a, b) {
            (NodeId::ANY, only) | (only, NodeId::ANY) => only,
            _ if a == b => a,
            _ => self.meet(&[a, b], &[]),
        }
    }

    pub fn not(&mut self, id: NodeId) -> NodeId {
        self.meet(&[], &[id])
    }

    pub fn is_exhausted(&self) -> bool {
        self.work > MAX_WORK
    }

    pub fn note(&mut self, work: usize) {
        self.work += work;
    }

    /// Counts `work` against the schema's allowance, which is what makes a hopeless schema fail quickly.
    pub fn spend(&mut self, work: usize) -> Result<(), TooComplex> {
        self.note(work);
        if self.is_exhausted() { Err(TOO_MANY_ALTERNATIVES) } else { Ok(()) }
    }

    pub fn resolve(&mut self, id: NodeId) -> Result<Arc<Union>, Failure> {
        let node = &mut self.nodes[id.index()];
        let origin = node.origin;
        let stuck = |cause| Err(Failure { origin, cause: TooComplex(cause), transient: true });
        match &node.progress {
            Progress::Done(union) => return Ok(union.clone()),
            Progress::Failed(failure) => return Err(*failure),
            Progress::Busy => return stuck("it refers to itself without descending into a value"),
            Progress::Waiting if node.expression == Expression::Undefined => return stuck("it is needed too early"),
            Progress::Waiting if self.depth >= MAX_DEPTH => return stuck("its references chain too deeply"),
            Progress::Waiting => node.progress = Progress::Busy,
        }
        let expression = node.expression.clone();
        let outer = std::mem::replace(&mut self.origin, origin);
        self.depth += 1;
        let result = self.evaluate(expression);
        self.depth -= 1;
        self.origin = outer;
        self.nodes[id.index()].progress = match &result {
            Ok(union) => Progress::Done(union.clone()),
            Err(failure) if failure.transient => Progress::Waiting,
            Err(failure) => Progress::Failed(*failure),
        };
        result
    }

    fn resolve_all(&mut self, ids: &[NodeId]) -> Result<Vec<Arc<Union>>, Failure> {
        ids.iter().map(|&id| self.resolve(id)).collect()
    }

    fn evaluate(&mut self, expression: Expression) -> Result<Arc<Union>, Failure> {
        let origin = self.origin;
        let blame = |cause| Failure::new(origin, cause);
        match expression {
            Expression::Given | Expression::Undefined => unreachable!("the one is resolved already, the other waits"),
            Expression::Alias(id) => self.resolve(id),
            Expression::Join(options) => {
                self.spend(8).map_err(blame)?;
                let options = self.resolve_all(&options)?;
                self.unite(&options).map(Arc::new).map_err(blame)
            }
            Expression::Meet { all, none } => {
                self.spend(16).map_err(blame)?;
                let (mut all, none) = (self.resolve_all(&all)?, self.resolve_all(&none)?);
                // The narrowest go first, to prune the others' alternatives before they multiply.
                all.sort_by_key(|union| union.objects.len() + union.arrays.len());
                let mut all = all.into_iter();
                let first = all.next().unwrap_or_else(|| self.any.clone());
                let common = all.try_fold(first, |sum, next| self.intersect(&sum, &next).map(Arc::new));
                common
                    .and_then(|common| {
                        none.iter().try_fold(common, |rest, next| self.subtract(&rest, next).map(Arc::new))
                    })
                    .map_err(blame)
            }
        }
    }
}
