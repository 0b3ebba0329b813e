//! Compiles a schema, in strict or relaxed mode.

use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::algebra::{Failure, Origin};
use super::error::{SchemaError, TooComplex, Unenforced};
use super::machine::{KeyOrder, Machine, Whitespace};
use super::matcher::Matcher;
use super::program::{Cost, Program};
use super::schema::{self, Document, Fault, Omissions};
use super::tokens::Vocabulary;

/// How often relaxed mode omits just the keywords that failed, before it turns to `FALLBACKS`.
const TARGETED_ATTEMPTS: usize = 8;

/// Keywords to omit everywhere, in steps: those that negate or count, then all that can multiply shapes or states.
const FALLBACKS: [&[&str]; 3] = [
    &[
        "not",
        "oneOf",
        "if",
        "dependencies",
        "dependentRequired",
        "dependentSchemas",
        "contains",
        "uniqueItems",
        "propertyNames",
        "unevaluatedProperties",
        "unevaluatedItems",
    ],
    &["anyOf", "allOf", "pattern", "patternProperties", "format", "multipleOf"],
    &["$ref", "$dynamicRef", "$recursiveRef", "enum", "type"],
];

/// What to do with a keyword that the mask cannot enforce.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Refuse the schema. Whatever a strict grammar accepts is valid.
    Strict,
    /// Leave the keyword out and mask a superset. The output then needs a validator.
    Relaxed,
}

/// A compiled schema. It is immutable, needs no vocabulary, and is cheap to clone.
#[derive(Clone)]
pub struct Grammar(Arc<Compiled>, KeyOrder);

struct Compiled {
    program: Program,
    unenforced: Vec<Unenforced>,
    steepest_steps: OnceLock<(Cost, Cost)>,
}

impl Grammar {
    /// Compiles a JSON Schema of draft 4 to 2020-12. One without `$schema` is read as 2020-12.
    pub fn compile(schema: &Value, mode: Mode) -> Result<Self, SchemaError> {
        let document = Document::new(schema);
        let describe = |origin: Origin, reason: &str| Unenforced {
            pointer: document.pointer(origin.schema),
            keyword: origin.keyword.into(),
            reason: reason.into(),
        };
        let (mut omissions, mut fallbacks) = (Omissions::default(), FALLBACKS.into_iter());
        for attempt in 1.. {
            let mut lowered = schema::lower(&document, &omissions).map_err(|fault| match fault {
                Fault::TooDeep => SchemaError::TooLarge { limit: "128 levels of nesting" },
                Fault::Invalid(origin, reason) => {
                    let Unenforced { pointer, keyword, reason } = describe(origin, &reason);
                    SchemaError::Invalid { pointer, keyword, reason }
                }
            })?;
            let built = if lowered.failures.is_empty() {
                Program::build(&mut lowered.arena, lowered.root)
            } else {
                Err(lowered.failures)
            };
            let failures = match built {
                Ok(program) if !program.is_possible(program.root) => return Err(SchemaError::Unsatisfiable),
                Ok(program) => {
                    let mut met = rustc_hash::FxHashSet::default();
                    let unenforced = lowered.omitted.into_iter().filter(|&origin| met.insert(origin)).map(|origin| {
                        let general = TooComplex("the schema as a whole is too complex");
                        describe(origin, omissions.chosen.get(&origin).unwrap_or(&general).0)
                    });
                    let unenforced = unenforced.collect();
                    let compiled = Compiled { program, unenforced, steepest_steps: OnceLock::new() };
                    return Ok(Self(Arc::new(compiled), KeyOrder::default()));
                }
                Err(failures) => failures,
            };
            if mode == Mode::Strict {
                return Err(SchemaError::Unsupported(describe(failures[0].origin, failures[0].cause.0)));
            }
            let before = omissions.chosen.len();
            let can_omit =
                |failure: &&Failure| FALLBACKS.iter().any(|keywords| keywords.contains(&failure.origin.keyword));
            for failure in failures.iter().filter(can_omit) {
                omissions.chosen.entry(failure.origin).or_insert(failure.cause);
            }
            if omissions.chosen.len() == before || attempt >= TARGETED_ATTEMPTS {
                let Some(keywords) = fallbacks.next() else { break };
                omissions.everywhere.extend(keywords);
            }
        }
        Err(SchemaError::TooLarge { limit: "500,000 subschemas" })
    }

    /// The same schema with its keys in this order. Nothing is compiled again.
    #[must_use]
    pub fn with_key_order(self, order: KeyOrder) -> Self {
        Self(self.0, order)
    }

    /// The keywords left to the validator. A strict grammar has none.
    pub fn unenforced(&self) -> &[Unenforced] {
        &self.0.unenforced
    }

    /// Whether the mask lets a whole text through.
    pub fn accepts(&self, text: &[u8]) -> bool {
        let machine = self.machine(Whitespace::Flexible);
        Machine::is_complete(&machine.feed(&Machine::start(), text))
    }

    /// Starts an output.
    pub fn matcher(&self, vocabulary: &Vocabulary) -> Matcher {
        Matcher::new(self.clone(), vocabulary.clone())
    }

    pub(super) fn machine(&self, whitespace: Whitespace) -> Machine<'_> {
        Machine { program: &self.0.program, whitespace, key_order: self.1 }
    }

    pub(super) fn steepest_steps(&self) -> (Cost, Cost) {
        *self.0.steepest_steps.get_or_init(|| self.0.program.steepest_steps())
    }
}

impl std::fmt::Debug for Grammar {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Grammar").field("unenforced", &self.0.unenforced).finish_non_exhaustive()
    }
}
