//! A task's fields as the pages' editor shows them.

use rightshape_page::name_as_phrase;
use rightshape_page::table::Column;
use serde::Serialize;
use serde_json::Value;

use super::Task;
use crate::shape::{FieldKind, FieldPath, ShapeId, Types};

/// Past this many, a member is edited as JSON.
const MAX_FIELDS: usize = 2_000;

/// One place in an answer.
#[derive(Serialize)]
pub(crate) struct Form {
    name: String,
    description: Option<String>,
    required: bool,
    computed: bool,
    #[serde(flatten)]
    kind: Kind,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Kind {
    Object {
        members: Vec<Form>,
    },
    List {
        item: Box<Form>,
    },
    Choice {
        choices: Vec<Value>,
    },
    /// A column of prices or rates has no sum.
    Number {
        has_sum: bool,
    },
    Text,
    Date,
    Json,
}

struct Builder<'a> {
    task: &'a Task,
    /// The shapes above this one. Recursion is followed once.
    open: Vec<ShapeId>,
    fields: usize,
}

impl Task {
    pub(crate) fn form(&self) -> Form {
        Builder { task: self, open: Vec::new(), fields: 0 }.form(self.outline().root, &FieldPath::default(), true)
    }
}

impl Builder<'_> {
    fn form(&mut self, id: ShapeId, path: &FieldPath, required: bool) -> Form {
        self.fields += 1;
        let kind = if self.open.contains(&id) || self.fields > MAX_FIELDS {
            Kind::Json
        } else {
            self.open.push(id);
            let kind = self.kind(id, path);
            self.open.pop();
            kind
        };
        Form {
            name: path.0.last().cloned().unwrap_or_default(),
            description: self.task.outline()[id].description.clone(),
            required,
            computed: self.task.linter().is_computed(path),
            kind,
        }
    }

    fn kind(&mut self, id: ShapeId, path: &FieldPath) -> Kind {
        let outline = self.task.outline();
        let shape = &outline[id];
        let mut filled = shape.variants.iter().filter(|variant| variant.types != Types::NULL);
        if let Some(item) = shape.list_items() {
            let is_plain = filled.all(|variant| variant.types == Types::ARRAY && variant.prefix_items.is_empty());
            return if is_plain { Kind::List { item: Box::new(self.form(item, path, false)) } } else { Kind::Json };
        }
        if filled.all(|variant| variant.choices.is_some()) {
            return Kind::Choice { choices: shape.choices().filter(|choice| !choice.is_null()).cloned().collect() };
        }
        match outline.kind(id) {
            FieldKind::Object if !shape.properties().is_empty() => {
                // Which members a union needs depends on its branch.
                let is_union = shape.variants_of(Types::OBJECT).count() > 1;
                let members = shape.properties().into_iter();
                let members =
                    members.map(|own| self.form(own.shape, &path.child(&own.name), own.required && !is_union));
                Kind::Object { members: members.collect() }
            }
            FieldKind::Number => {
                let name = name_as_phrase(path.0.last().map_or("", String::as_str));
                let is_rate = name.contains("rate") || name.contains("percent");
                let mut members = self.task.linter().lists.iter().flat_map(|list| &list.members);
                let column = members.find(|member| member.field.path == *path).and_then(|member| member.column);
                Kind::Number { has_sum: !is_rate && !matches!(column, Some(Column::Price | Column::Position)) }
            }
            FieldKind::Boolean => Kind::Choice { choices: vec![true.into(), false.into()] },
            FieldKind::Date => Kind::Date,
            FieldKind::Text => Kind::Text,
            // Pydantic's decimal is a number or a string.
            _ if !shape.allows(Types::OBJECT) && shape.allows(Types::STRING) => Kind::Text,
            _ => Kind::Json,
        }
    }
}
