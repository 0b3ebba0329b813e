//! The library's errors as the exceptions of `rightshape.errors`.

use std::fmt::Display;

use pyo3::prelude::*;
use pyo3::{PyTypeInfo, import_exception};
use rightshape::ErrorKind;
use rightshape::cascade::NotReady;
use rightshape::document::ReadError;
use rightshape::run::{BatchError, ReviewError};

import_exception!(rightshape.errors, DecisionError);
import_exception!(rightshape.errors, GateError);
import_exception!(rightshape.errors, InputError);
import_exception!(rightshape.errors, MaskError);
import_exception!(rightshape.errors, ModelError);
import_exception!(rightshape.errors, RunError);
import_exception!(rightshape.errors, TaskError);

pub fn raise<T: PyTypeInfo>(error: impl Display) -> PyErr {
    PyErr::new::<T, _>(error.to_string())
}

pub fn raise_of<T: PyTypeInfo>(kind: ErrorKind, error: impl Display) -> PyErr {
    PyErr::new::<T, _>((error.to_string(), format!("{kind:?}")))
}

pub fn of_batch(error: BatchError) -> PyErr {
    match error {
        BatchError::NotReady(NotReady::Gate(error)) => raise::<GateError>(error),
        BatchError::NotReady(error) => raise::<ModelError>(error),
        error => raise::<RunError>(error),
    }
}

pub fn unread(error: ReadError) -> PyErr {
    raise_of::<InputError>(error.kind(), error)
}

/// Where the library's remedy is a flag, this names the argument.
pub fn of_review(error: ReviewError) -> PyErr {
    match &error {
        ReviewError::RunFile(_) => raise::<RunError>(error),
        ReviewError::UnknownId(id) => {
            raise_of::<InputError>(ErrorKind::NotFound, format!("the run has no record with the id `{id}`"))
        }
        ReviewError::NoTask(name) => {
            raise::<TaskError>(format!("the run does not keep its task `{name}`; open it with `schema` or `task`"))
        }
        ReviewError::Drops(pointers) => raise::<DecisionError>(format!(
            "the answer would drop {}; change single fields with `correct`, or give `replace=True`",
            pointers.join(", ")
        )),
        ReviewError::Unfit(faults) => {
            let faults = faults.iter().map(|own| (own.rule.clone(), own.field.clone(), own.message.clone()));
            DecisionError::new_err((error.to_string(), "Invalid", faults.collect::<Vec<_>>()))
        }
        _ => raise::<DecisionError>(error),
    }
}
