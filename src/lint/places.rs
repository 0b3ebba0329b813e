//! Walks an answer beside its outline.

use serde_json::Value;

use crate::shape::{FieldPath, Outline, Shape, ShapeId, Types, child_pointer};

/// A scalar of an answer, or a required member that it lacks.
pub(crate) struct Place<'a> {
    pub pointer: String,
    pub path: FieldPath,
    /// `None` if the member is missing.
    pub value: Option<&'a Value>,
    pub shape: &'a Shape,
    pub required: bool,
    pub in_list: bool,
}

impl Place<'_> {
    pub fn is_choice(&self) -> bool {
        self.shape.choices().any(|choice| Some(choice) == self.value)
    }
}

/// The places of `answer`, in its own order.
pub(crate) fn places<'a>(answer: &'a Value, outline: &'a Outline) -> Vec<Place<'a>> {
    let mut found = Vec::new();
    let shape = &outline[outline.root];
    let root = Place {
        pointer: String::new(),
        path: FieldPath::default(),
        value: Some(answer),
        shape,
        required: true,
        in_list: false,
    };
    visit(root, outline.root, outline, &mut found);
    found
}

fn visit<'a>(place: Place<'a>, id: ShapeId, outline: &'a Outline, found: &mut Vec<Place<'a>>) {
    match place.value {
        Some(Value::Array(items)) => {
            let list = place.shape.variants_of(Types::ARRAY).next();
            for (index, item) in items.iter().enumerate() {
                let id = list.map_or(ShapeId::ANY, |list| list.item(index));
                let (pointer, path) = (format!("{}/{index}", place.pointer), place.path.clone());
                let item =
                    Place { pointer, path, value: Some(item), shape: &outline[id], required: false, in_list: true };
                visit(item, id, outline, found);
            }
        }
        Some(Value::Object(members)) => {
            let object = outline.object_variant(id, |name| Some(members.get(name)?.as_str().into()));
            let declared = object.iter().flat_map(|object| &object.properties);
            let missing = declared.filter(|property| property.required && !members.contains_key(&property.name));
            for name in members.keys().chain(missing.map(|property| &property.name)) {
                let id = object.map_or(ShapeId::ANY, |object| object.member(name));
                let member = Place {
                    pointer: child_pointer(&place.pointer, name),
                    path: place.path.child(name),
                    value: members.get(name),
                    shape: &outline[id],
                    required: object.and_then(|object| object.property(name)).is_some_and(|property| property.required),
                    in_list: place.in_list,
                };
                visit(member, id, outline, found);
            }
        }
        _ => found.push(place),
    }
}
